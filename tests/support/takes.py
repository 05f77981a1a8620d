"""Directories of simulated takes, as `handcue record --label` writes them."""

from dataclasses import replace

import numpy as np

from handcue.models.data.custom_dataset import load_custom_dataset
from handcue.models.data.recording_tracks import TrackReader
from handcue.streaming import Zone, save_recording
from tests.support.frames import simulate_joint_swipe


def save_take(root, name, frames):
    (path := root / name).parent.mkdir(parents=True, exist_ok=True)
    save_recording(path, frames)


def load_takes(root):
    return load_custom_dataset(root, TrackReader("hand", {}, Zone()))


def save_swipes(root, subjects, take_count):
    """Save `take_count` joint swipes to each side for each of `subjects`."""
    for label, direction in ("left", 1), ("right", -1):
        for subject_index, subject in enumerate(subjects):
            for index in range(take_count):
                seed = 100 * subject_index + index
                save_take(root, f"{label}/{subject}--{index}.npz", simulate_joint_swipe(direction, seed))


def simulate_joint_circles(seed):
    """Return a shrec22 hand that draws two horizontal circles."""
    angles = np.interp(np.arange(105) / 30, (0.8, 2.4), (0, 4 * np.pi))
    path_m = 0.07 * np.stack([np.sin(angles), 0 * angles, 1 - np.cos(angles)], axis=1)
    frames = zip(simulate_joint_swipe(0, seed), path_m, strict=True)
    return [replace(frame, joints_m=frame.joints_m + offset_m) for frame, offset_m in frames]
