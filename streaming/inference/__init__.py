"""Bundles, and the runtimes that run their model step."""
