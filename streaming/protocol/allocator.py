"""Keeps the buffers of large WebSocket messages from causing page faults."""

from functools import cache


@cache
def raise_malloc_thresholds() -> None:
    """Make glibc reuse frame-sized buffers instead of returning them to the kernel. Other allocators are unaffected.

    Freeing an mmapped block raises the dynamic mmap and trim thresholds to its size (see mallopt(3)). Without this,
    each copy of a depth frame faults in new pages, and sending one takes four times as long.
    """
    bytes(2**24)
