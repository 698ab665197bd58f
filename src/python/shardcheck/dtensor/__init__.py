"""PyTorch's DTensor as the subject of an audit. Only `internals` uses its private names."""
