"""Scheduling of frames and delivery of events, independent of the transport."""
