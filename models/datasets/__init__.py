"""Readers for labelled gesture data. None of them needs PyTorch."""
