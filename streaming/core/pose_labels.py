"""The labels of static hand poses."""

from typing import Literal, get_args

PoseLabel = Literal[
    "open_palm", "fist", "point", "victory", "three", "four", "ok", "thumb_up", "thumb_down", "thumb_side"
]
POSE_LABELS: tuple[PoseLabel, ...] = get_args(PoseLabel)
