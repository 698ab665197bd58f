"""Hugging Face architectures, built small, and the parallel plans that they ship."""
