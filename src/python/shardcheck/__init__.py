"""Property-based validation of tensor sharding rules."""

from shardcheck._core import InputError

__all__ = ["InputError"]
