"""Plots where a deformable bundle samples a hand in each gesture, like its paper's Figure 7.

python benchmarks/offsets.py MODEL SHREC17_DIR OUT.png
"""

import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from handcue.models.datasets.shrec17 import SHREC17
from handcue.models.networks.loading import load_network
from handcue.models.synthesis.keyframes import KeyframeClip
from handcue.streaming.inference.bundle import Bundle
from handcue.streaming.tracking.point_sampling import compute_motion_features

LABELS = ("grab", "rotate_clockwise", "swipe_up", "shake")
# A schematic open hand: the wrist, the palm, and each finger's base and direction.
FINGERS = (
    ((-2, 1.5), (-1.5, 1.1)),
    ((-2, 6), (-0.6, 1.9)),
    ((0, 6.4), (0, 2.1)),
    ((2, 6), (0.5, 1.9)),
    ((3.8, 5), (1, 1.5)),
)
HAND = np.array(
    [
        (0, 0),
        (0.4, 3.3),
        *(np.add(base, np.multiply(index, direction)) for base, direction in FINGERS for index in range(4)),
    ]
)


def interpolate_positions(indices: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the x and y of fractional `indices` into the traversal."""
    return np.stack([np.interp(indices, range(len(order)), axis, period=len(order)) for axis in HAND[order].T])


bundle = Bundle.open(sys.argv[1])
network, manifest, clip_offsets = load_network(bundle), bundle.manifest, []
network.trunk.offsets.register_forward_hook(lambda _, __, output: clip_offsets.append(output[0][0].numpy()))
clips, order = SHREC17.read(Path(sys.argv[2]), "validation", "joints").clips, network.trunk.order.numpy()
figure = Figure((11, 5.5), layout="constrained")
for label, (hand_axes, curve_axes) in zip(
    LABELS, figure.subplots(2, len(LABELS), height_ratios=(2, 1), sharey="row").T, strict=True
):
    clip_offsets.clear()
    for keyframes in KeyframeClip.from_clips((clip for clip in clips if clip.label == label), manifest.preprocessing):
        keyframes, step_s = (
            keyframes[::2],
            np.full((len(keyframes.times_s[::2]), 1), 1 / manifest.step_rate_hz, np.float32),
        )
        motion = compute_motion_features(np.diff(keyframes.path_m, axis=0, prepend=keyframes.path_m[:1]), step_s)
        with torch.no_grad():
            network(torch.tensor(keyframes.shapes_m)[None], torch.tensor(motion)[None], network.initial_state(1))
    offsets = np.mean([steps[len(steps) // 2] for steps in clip_offsets], axis=0)
    hand_axes.plot(*HAND[order].T, "o-", color="0.8", markersize=4)
    for index, (taps, tap_offsets) in enumerate(zip(network.trunk.first.taps.numpy().T, offsets.T, strict=True)):
        plain_positions, deformed_positions = (
            interpolate_positions(indices, order) for indices in (taps, taps + tap_offsets)
        )
        hand_axes.quiver(
            *plain_positions,
            *(deformed_positions - plain_positions),
            color=f"C{index}",
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.009,
            zorder=3,
        )
    hand_axes.set(title=label.replace("_", " "), aspect="equal")
    hand_axes.axis("off")
    curve_axes.plot(offsets, label=[f"tap {index - offsets.shape[1] // 2:+}" for index in range(offsets.shape[1])])
    curve_axes.set(xlabel="Index in the traversal")
figure.axes[len(LABELS)].set(ylabel="Offset, in joints")
figure.legend(handles=figure.axes[-1].lines, loc="outside right lower")
figure.savefig(sys.argv[3], dpi=80)
