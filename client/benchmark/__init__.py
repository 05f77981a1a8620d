"""Load generation and latency reports for `handcue bench`."""
