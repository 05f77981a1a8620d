"""The PointLSTM paper's Table 4, for one clip at the paper's size: python benchmarks/variants.py [OUT.json]"""

import json
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from literal import create_literal_network
from timing import QUICK, print_matrix_speed, time_calls_ms
from torch.utils.flop_counter import FlopCounterMode

from handcue.models.networks.architecture import PaperName
from handcue.models.networks.clip_network import ClipNetwork
from handcue.models.training.recipe import load_recipe


def count_giga_multiply_adds(network: ClipNetwork, clip: tuple) -> float:
    """Count the matrix products. oneDNN is disabled, because the counter does not see inside its LSTM kernel."""
    with FlopCounterMode(display=False) as counter, torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        network(*clip)
    return round(counter.get_total_flops() / 2e9, 2)


def measure_median_ms(network: ClipNetwork, clip: tuple) -> int:
    return round(np.median(time_calls_ms(lambda _: network(*clip), range(1 if QUICK else 5))))


torch.set_num_threads(1)
torch.set_grad_enabled(False)
rows = {"matrix_gflop_s": print_matrix_speed()}
for name in get_args(PaperName):
    architecture = load_recipe(
        "paper", [f"architecture.name={name}", *["architecture.clip_frames=4"] * QUICK]
    ).architecture
    network, frames = ClipNetwork(architecture, 28).eval(), architecture.clip_frames
    clip = torch.randn(1, frames, architecture.points, 3) * 0.04, torch.rand(1, frames, 4) * 0.2
    baseline = create_literal_network(network)
    torch.testing.assert_close(network(*clip), baseline(*clip), atol=1e-3, rtol=0)
    rows[name] = {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "literal_giga_multiply_adds": count_giga_multiply_adds(baseline, clip),
        "giga_multiply_adds": count_giga_multiply_adds(network, clip),
        "literal_ms": measure_median_ms(baseline, clip),
        "ms": measure_median_ms(network, clip),
    }
    print(f"{name:<17}", rows[name])
if sys.argv[1:] and not QUICK:
    Path(sys.argv[1]).write_text(json.dumps(rows, indent=1) + "\n")
