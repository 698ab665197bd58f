"""PyTorch's operators, their calls and traces, and its collectives on simulated ranks."""
