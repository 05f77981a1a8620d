"""Scores bundles through the serving path. Nothing here needs PyTorch."""
