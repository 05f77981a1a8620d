"""Synthesis of continuous training and evaluation sequences from recorded samples."""
