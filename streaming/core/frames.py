"""The frame types. Points and joints are in camera coordinates: metres, x right, y down, z forward, not mirrored."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from handcue.streaming.core.distortion import Distortion
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.layouts import MAX_JOINTS, Layout
from handcue.streaming.core.recognition_options import MAX_HANDS

Floats = NDArray[np.float32]
Depth = NDArray[np.uint16]

MAX_SIDE_PX = 2048
MAX_POINTS = 65_536
# A longer interval between two frames is a discontinuity, which resets a stream.
MAX_GAP_S = 0.5
MIRROR = np.array([-1, 1, 1], np.float32)


class Camera(BaseModel, frozen=True, extra="forbid"):
    """The calibration of a depth camera. `mirrored` images are flipped left to right, as in a selfie view."""

    width: Annotated[int, Field(ge=16, le=MAX_SIDE_PX)]
    height: Annotated[int, Field(ge=16, le=MAX_SIDE_PX)]
    intrinsics: Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], Field(title="fx, fy, cx, cy")]
    depth_scale: Annotated[FiniteFloat, Field(title="Metres for each unit of depth")]
    mirrored: bool = False
    distortion: Distortion | None = None
    depth_scale_verified: bool = False
    """The device itself reported `depth_scale`, so the readings are not checked against it."""

    @model_validator(mode="after")
    def _validate_calibration(self) -> Self:
        fx, fy, cx, cy = self.intrinsics
        side = max(self.width, self.height)
        if not (side / 10 <= min(fx, fy) <= max(fx, fy) <= side * 20 and 0 < cx < self.width and 0 < cy < self.height):
            raise ValueError(
                f"intrinsics {self.intrinsics} are not fx, fy, cx, cy in pixels of a {self.width}x{self.height} image"
            )
        if not 1e-5 <= self.depth_scale <= 0.01:
            raise ValueError(f"depth_scale {self.depth_scale} is not metres for each unit; millimetres are 0.001")
        return self

    def deproject(self, rows: NDArray[np.integer], columns: NDArray[np.integer], depth: NDArray[np.integer]) -> Floats:
        """Return the points (..., 3) in camera coordinates for the pixels at `rows` and `columns`."""
        fx, fy, cx, cy = self.intrinsics
        z = depth * self.depth_scale
        points_m = np.stack([(columns - cx) * z / fx, (rows - cy) * z / fy, z], axis=-1, dtype=np.float32)
        return self.correct_points(points_m)

    def correct_points(self, points_m: Floats) -> Floats:
        """Remove distortion and mirroring from `points_m` (..., 3), which were deprojected with a pinhole model."""
        if self.distortion:
            z = points_m[..., 2]
            x, y = self.distortion.undistort(*(points_m[..., axis] / np.maximum(z, 1e-6) for axis in (0, 1)))
            points_m = np.stack([x * z, y * z, z], axis=-1, dtype=np.float32)
        return mirror_points(points_m) if self.mirrored else points_m


@dataclass(frozen=True, slots=True, eq=False)
class DepthFrame:
    """A depth image (H, W), in which 0 means no reading."""

    kind: ClassVar[Literal["depth"]] = "depth"
    depth: Depth
    camera: Camera
    time_s: float
    sequence: int = 0

    def __post_init__(self) -> None:
        if self.depth.dtype != np.uint16 or self.depth.shape != (self.camera.height, self.camera.width):
            raise InputError(
                f"A depth frame is {self.depth.dtype} {self.depth.shape}, "
                f"but its camera gives uint16 ({self.camera.height}, {self.camera.width})."
            )
        object.__setattr__(self, "depth", _create_read_only_view(self.depth))

    @property
    def array(self) -> Depth:
        return self.depth


@dataclass(frozen=True, slots=True, eq=False)
class PointsFrame:
    """The points (N, 3) of a hand alone. N = 0 means no hand. Points that are NaN or at z = 0 are ignored."""

    kind: ClassVar[Literal["points"]] = "points"
    points_m: Floats
    time_s: float
    sequence: int = 0
    other_hands_m: tuple[Floats, ...] = ()
    """The points of further hands. The order of hands may change between frames."""

    def __post_init__(self) -> None:
        for points_m in self.hands_m:
            if points_m.ndim != 2 or points_m.shape[1] != 3 or len(points_m) > MAX_POINTS:
                raise InputError(f"Points should be (N, 3) with N up to {MAX_POINTS}, not {points_m.shape}.")
        _store_hands(self, "points_m")

    @classmethod
    def from_hands(cls, hands_m: Iterable[Floats], time_s: float, sequence: int = 0) -> Self:
        """Create a frame from any number of hands, each (N, 3)."""
        points_m, *other_hands_m = list(hands_m) or [np.empty((0, 3), np.float32)]
        return cls(points_m, time_s, sequence, tuple(other_hands_m))

    @property
    def hands_m(self) -> tuple[Floats, ...]:
        return self.points_m, *self.other_hands_m

    @property
    def array(self) -> Floats:
        return self.points_m


@dataclass(frozen=True, slots=True, eq=False)
class JointsFrame:
    """A tracker's joints (J, 3), or (J, 2) in an image. A missing joint is NaN."""

    kind: ClassVar[Literal["joints"]] = "joints"
    joints_m: Floats
    time_s: float
    sequence: int = 0
    layout: Layout | None = None
    other_hands_m: tuple[Floats, ...] = ()
    """The joints of further hands. The order of hands may change between frames."""
    image_size: tuple[int, int] | None = None
    """The width and height in pixels of the colour image, if the joints were estimated from landmarks in one."""

    def __post_init__(self) -> None:
        shape = self.joints_m.shape
        if shape[1:] not in ((2,), (3,)) or not 2 <= shape[0] <= 2 * MAX_JOINTS:
            raise InputError(f"Joints should be (J, 3) or (J, 2), with J from 2 to {2 * MAX_JOINTS}, not {shape}.")
        if self.layout and shape[0] != self.layout.joints:
            raise InputError(f"A frame has {shape[0]} joints, and its layout is {self.layout}.")
        if any(joints_m.shape != shape for joints_m in self.other_hands_m):
            raise InputError(f"Each of other_hands_m should have the shape of joints_m, {shape}.")
        _store_hands(self, "joints_m")

    @classmethod
    def from_hands(
        cls,
        hands_m: ArrayLike,
        time_s: float,
        sequence: int = 0,
        layout: Layout | None = None,
        image_size: tuple[int, int] | None = None,
    ) -> Self:
        """Create a frame from `hands_m` (H, J, 2 or 3), where H may be 0. A hand that is all NaN is left out."""
        hands = np.asarray(hands_m, np.float32)
        if hands.shape == (0,) and layout:
            hands = hands.reshape(0, layout.joints, 3)
        if hands.ndim != 3:
            raise InputError(f"hands_m should be (H, J, 3) or (H, J, 2), not {hands.shape}.")
        visible_hands = [hand for hand in hands if not np.isnan(hand).all()]
        joints_m, *other_hands_m = visible_hands or [np.full(hands.shape[1:], np.nan, np.float32)]
        return cls(joints_m, time_s, sequence, layout, tuple(other_hands_m), image_size)

    @classmethod
    def from_mediapipe(
        cls, landmarks: Any, image_size: tuple[int, int], time: float, sequence: int = 0, mirrored: bool = False
    ) -> Self:
        """Create a frame from MediaPipe's image landmarks, at `time` seconds, in an image of (width, height) pixels.

        `landmarks` is an array (21, 3) or (H, 21, 3), a result's `hand_landmarks` or one hand of them, or None.
        """
        from handcue.streaming.core.landmarks import LANDMARK_LAYOUT, deproject_landmarks  # It imports this module.

        try:
            hands = np.array(_unpack_landmarks([] if landmarks is None else landmarks), np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"landmarks should be numbers of shape (21, 3) or (H, 21, 3): {error}") from error
        hand_shape = LANDMARK_LAYOUT.joints, 3
        if hands.size and (hands.ndim > 3 or hands.shape[-2:] != hand_shape):
            raise InputError(f"landmarks should be (21, 3) or (H, 21, 3), not {hands.shape}.")
        if len(image_size) != 2 or not min(image_size) >= 1:
            raise InputError(f"image_size should be (width, height) in pixels, not {image_size}.")
        image_size = int(image_size[0]), int(image_size[1])
        hands_m = deproject_landmarks(hands.reshape(-1, *hand_shape), image_size)
        hands_m = mirror_points(hands_m) if mirrored else hands_m
        return cls.from_hands(hands_m, time, sequence, LANDMARK_LAYOUT, image_size)

    @property
    def hands_m(self) -> tuple[Floats, ...]:
        return self.joints_m, *self.other_hands_m

    @property
    def dimensions(self) -> int:
        return int(self.joints_m.shape[1])

    @property
    def array(self) -> Floats:
        return self.joints_m


Frame = DepthFrame | PointsFrame | JointsFrame


def mirror_points(points_m: Floats) -> Floats:
    """Return `points_m` (..., 2 or 3) with x negated."""
    return points_m * MIRROR[: points_m.shape[-1]]


def _store_hands(frame: PointsFrame | JointsFrame, first_hand_field: str) -> None:
    """Replace the frame's arrays by float32 copies, so that the caller may reuse its buffers."""
    if len(frame.hands_m) > MAX_HANDS:
        raise InputError(f"A frame has {len(frame.hands_m)} hands, and the maximum is {MAX_HANDS}.")
    first_hand_m, *other_hands_m = [np.array(hand_m, np.float32, order="C") for hand_m in frame.hands_m]
    object.__setattr__(frame, first_hand_field, first_hand_m)
    object.__setattr__(frame, "other_hands_m", tuple(other_hands_m))


def _unpack_landmarks(value: Any) -> Any:
    """Return `value` with each object that has the attributes x, y and z replaced by a tuple of them."""
    if hasattr(value, "x"):
        return value.x, value.y, value.z
    return [_unpack_landmarks(item) for item in value] if isinstance(value, list | tuple) else value


def _create_read_only_view(depth: Depth) -> Depth:
    # Numba compiles the kernels once for each combination of memory layout and writability.
    view = np.ascontiguousarray(depth).view()
    view.flags.writeable = False
    return view
