"""Builds a bundle's network from its manifest and weights.npz."""

import numpy as np
import torch

from handcue.models.networks.architecture import ARCHITECTURE
from handcue.models.networks.clip_network import ClipNetwork
from handcue.models.networks.gesture_network import GestureNetwork
from handcue.streaming.core.errors import InputError
from handcue.streaming.inference.bundle import WEIGHTS, Bundle

Network = GestureNetwork | ClipNetwork


def load_network(bundle: Bundle) -> Network:
    """Return the network in evaluation mode, on the CPU."""
    manifest, path = bundle.manifest, bundle.directory / WEIGHTS
    try:
        architecture = ARCHITECTURE.validate_python(manifest.architecture)
        network_type = ClipNetwork if architecture.clip_frames else GestureNetwork
        network = network_type(architecture, len(manifest.labels) * len(manifest.variants))
        with np.load(path) as weights:
            network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot load {path}: {error}") from error
    return network.eval()


def load_causal_network(bundle: Bundle) -> GestureNetwork:
    network = load_network(bundle.require_causal())
    assert isinstance(network, GestureNetwork)
    return network
