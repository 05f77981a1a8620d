"""Conversion of frames to tracked hands."""
