"""Per-client state, and the decoding of model scores to events."""
