"""Hand and body detection in depth images."""
