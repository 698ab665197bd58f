"""JAX functions: their ranks, traces and shadows."""
