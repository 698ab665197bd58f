"""`check_parallel`: a parallel model's training step against the plain model's."""
