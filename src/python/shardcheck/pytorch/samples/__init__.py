"""Open calls for PyTorch's operators, which have no generators. `sampler` is the way in."""
