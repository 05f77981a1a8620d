"""Builds the trunk that an architecture names. A trunk maps each frame to one feature vector."""

from handcue.models.networks.architecture import Architecture, CompactArchitecture, PaperArchitecture
from handcue.models.networks.compact import CompactTrunk
from handcue.models.networks.paper import PaperTrunk
from handcue.models.networks.skeleton_trunk import PoseTrunk


def create_trunk(architecture: Architecture) -> CompactTrunk | PaperTrunk | PoseTrunk:
    if isinstance(architecture, CompactArchitecture):
        return CompactTrunk(architecture)
    return PaperTrunk(architecture) if isinstance(architecture, PaperArchitecture) else PoseTrunk(architecture)
