"""Readers and writers of recordings. `registry` lists the formats; each has one module."""
