"""Conversion of arrays of joints, landmarks or points to frames, for all formats that hold them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import JointsFrame, PointsFrame, mirror_points
from handcue.streaming.formats.metadata import METRES_PER_UNIT, SourceMetadata

# A Kinect's x points to its own left and its y up.
KINECT_AXIS_SIGNS = (-1, -1, 1)
# MediaPipe extrapolates landmarks outside the image, but not by more than this many image sizes.
MAX_LANDMARK_COORDINATE = 5

# For each frame, its hands (each (N, 2 or 3)) and its time in seconds.
TimedHands = Iterable[tuple[Sequence[NDArray[Any]] | NDArray[Any], float]]


def create_points_frames(timed_hands: TimedHands, metadata: SourceMetadata) -> Iterator[PointsFrame]:
    for index, (hands, time_s) in enumerate(timed_hands):
        yield PointsFrame.from_hands([_convert_coordinates(hand, metadata) for hand in hands], time_s, index)


def create_joints_frames(
    timed_hands: TimedHands, metadata: SourceMetadata, image_size: tuple[int, int] | None = None
) -> Iterator[JointsFrame]:
    """`image_size` marks joints that were deprojected from landmarks."""
    for index, (hands, time_s) in enumerate(timed_hands):
        hands_m = _convert_coordinates(np.asarray(hands), metadata)
        yield JointsFrame.from_hands(hands_m, time_s, index, metadata.layout, image_size)


def create_landmark_frames(timed_hands: TimedHands, metadata: SourceMetadata) -> Iterator[JointsFrame]:
    """The hands are MediaPipe's normalized landmarks in an image of `metadata.image_size`."""
    assert metadata.image_size
    for index, (hands, time_s) in enumerate(timed_hands):
        landmarks = np.asarray(hands)
        if (np.abs(landmarks) > MAX_LANDMARK_COORDINATE).any():
            raise InputError(
                f"the landmarks of frame {index} reach {np.nanmax(np.abs(landmarks)):g}, so they are not normalized. "
                "Divide x and z by the image's width, and y by its height."
            )
        yield JointsFrame.from_mediapipe(landmarks, metadata.image_size, time_s, index, bool(metadata.mirrored))


def _convert_coordinates(coordinates: NDArray[Any], metadata: SourceMetadata) -> NDArray[Any]:
    if metadata.unit:
        coordinates = coordinates * METRES_PER_UNIT[metadata.unit]
    return mirror_points(coordinates) if metadata.mirrored else coordinates
