"""Value types that every other package uses."""
