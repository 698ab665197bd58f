"""Short programs around a call, as source code that runs on plain tensors and on DTensors."""
