"""Offline training. Most modules need the `train` extra."""
