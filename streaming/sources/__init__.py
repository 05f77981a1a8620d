"""Frame sources: cameras, files and the simulation."""

from handcue.streaming.sources.base import FrameSource
from handcue.streaming.sources.registry import SIMULATED, open_source

__all__ = ["SIMULATED", "FrameSource", "open_source"]
