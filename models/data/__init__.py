"""Labelled samples, and the loading of a user's recordings."""
