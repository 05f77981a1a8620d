"""Renders what the page shows of a stream. A snapshot is rendered only if a subscriber reads it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel

from handcue.streaming.core.frames import DepthFrame, Floats, Frame, JointsFrame
from handcue.streaming.core.landmarks import LANDMARK_LAYOUT, project_joints
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.core.tracked_frame import TrackedFrame, TrackedHand
from handcue.streaming.core.zone import Zone
from handcue.streaming.tracking.camera_transform import CameraTransform

MAX_WIDTH_PX = 424
JPEG_QUALITY = 80


class PreviewHand(BaseModel, frozen=True):
    hand_id: int
    marks: list[tuple[float, ...]]
    """The (x, y) of each point as fractions of the image, in a mirror view."""
    points_m: list[tuple[float, ...]]
    """The model's input."""


class Preview(BaseModel, frozen=True):
    """`marks` and `points_m` are those of the oldest hand. `parents` connects the points if they are joints."""

    type: Literal["preview"] = "preview"
    picture: str | None
    """The depth image in a mirror view, as a data URL."""
    image_size: tuple[int, int] | None
    flipped: bool
    """Whether the mirror view is a left-right flip of the image that `roi` refers to."""
    hands: list[PreviewHand]
    marks: list[tuple[float, ...]]
    points_m: list[tuple[float, ...]]
    parents: tuple[int, ...]
    fps: float
    latency_ms: float


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One stepped frame and the hands tracked in it."""

    type: ClassVar[Literal["preview"]] = "preview"
    frame: Frame | TrackedFrame
    hands: Sequence[TrackedHand]
    zone: Zone
    preprocessing: Preprocessing
    fps: float
    latency_ms: float

    def render_preview(self) -> Preview:
        frame, transform = self.frame, CameraTransform(self.zone)
        picture, image_size, is_flipped = None, None, False
        layout, points_m = self.preprocessing.layout, [hand.points_m for hand in self.hands]
        # For each hand, the (x, y) of its points as fractions of the image.
        positions: list[NDArray[Any]] = [np.empty((0, 2), np.float32) for _ in self.hands]
        if isinstance(frame, DepthFrame):
            frame = transform.rotate_frame(frame)
            image_size, is_flipped = (frame.camera.width, frame.camera.height), not frame.camera.mirrored
            picture = encode_depth_image(frame, self.zone.get_range_m(self.preprocessing.region), flip=is_flipped)
            pixels = [transform.project_points(hand.points_m + hand.centre_m, frame.camera) for hand in self.hands]
            positions = [hand_pixels / np.array(image_size, np.float32) for hand_pixels in pixels]
        elif isinstance(frame, JointsFrame) and frame.image_size and frame.layout == LANDMARK_LAYOUT:
            # The model may take another layout, but `parents` must fit the marks.
            layout, points_m = frame.layout, [hand.dense_points_m for hand in self.hands]
            width, height = frame.image_size
            image_size, is_flipped = (height, width) if self.zone.rotate % 180 else (width, height), True
            joints_m = [(hand.dense_points_m + hand.centre_m) @ transform.tilt_matrix for hand in self.hands]
            positions = [project_joints(hand_joints_m, image_size)[:, :2] for hand_joints_m in joints_m]
        hands = [
            PreviewHand(
                hand_id=hand.hand_id,
                marks=_round_values((1, 0) + hand_positions * (-1, 1) if is_flipped else hand_positions, 3),
                points_m=_round_values(hand_points_m / self.preprocessing.scale, 4),
            )
            for hand, hand_positions, hand_points_m in zip(self.hands, positions, points_m, strict=True)
        ]
        return Preview(
            picture=picture,
            image_size=image_size,
            flipped=is_flipped,
            hands=hands,
            marks=hands[0].marks if hands else [],
            points_m=hands[0].points_m if hands else [],
            parents=layout.parents if layout else (),
            fps=self.fps,
            latency_ms=self.latency_ms,
        )


def encode_depth_image(frame: DepthFrame, range_m: tuple[float, float], *, flip: bool) -> str:
    """Return a JPEG data URL of at most `MAX_WIDTH_PX` columns, in which nearer pixels are brighter."""
    stride = -(-frame.camera.width // MAX_WIDTH_PX)
    depth = frame.depth[::stride, :: -stride if flip else stride]
    brightness = _build_brightness_table(frame.camera.depth_scale, range_m).take(depth)
    Image.fromarray(brightness).save(jpeg := BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()


@lru_cache(16)
def _build_brightness_table(depth_scale: float, range_m: tuple[float, float]) -> NDArray[np.uint8]:
    """Return the brightness of each uint16 depth value. 0, which means no reading, is black."""
    near_m, far_m = range_m
    table = np.interp(np.arange(2**16) * depth_scale, (near_m, far_m, 2 * far_m), (255, 60, 24))
    table[0] = 0
    return np.asarray(table, np.uint8)


def _round_values(values: Floats, decimals: int) -> list[tuple[float, ...]]:
    return list(map(tuple, values.astype(float).round(decimals).tolist()))
