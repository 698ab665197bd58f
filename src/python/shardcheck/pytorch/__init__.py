"""PyTorch's operators. Only this package imports `torch` when it is imported."""
