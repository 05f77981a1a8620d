"""A body model and a depth renderer, for the simulated camera and for synthetic training data."""
