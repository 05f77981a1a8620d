"""Helper functions that the tests share."""
