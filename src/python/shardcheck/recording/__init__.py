"""`shardcheck.record()`: a model's operator calls, small enough to audit."""
