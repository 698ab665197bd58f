"""Ranks as threads of this process, which take turns and share a simulated process group."""
