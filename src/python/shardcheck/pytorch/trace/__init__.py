"""Seeing inside a PyTorch function: its trace, and its float64 shadow."""
