"""Removes MediaPipe's spurious second hands."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Protocol

CONFIRMATION_FRAME_COUNT = 3


class Landmark(Protocol):
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...


class SpuriousHandFilter:
    """Passes an additional hand only once the number of hands has held for `CONFIRMATION_FRAME_COUNT` frames.

    While MediaPipe searches for a second hand, it reports a face, or a fast hand twice, for single frames.
    """

    def __init__(self) -> None:
        self._hand_counts = deque([0], maxlen=CONFIRMATION_FRAME_COUNT)
        self._previous_wrists: list[tuple[float, float]] = []

    def select_hands[T: Sequence[Landmark]](self, hands: list[T]) -> list[T]:
        """Return the confirmed number of `hands`, and at least one: those nearest to the previous frame's."""
        self._hand_counts.append(len(hands))
        confirmed_count = max(min(self._hand_counts), 1)
        if len(hands) > confirmed_count:
            hands = sorted(hands, key=self._compute_wrist_distance)[:confirmed_count]
        self._previous_wrists = [(hand[0].x, hand[0].y) for hand in hands]
        return hands

    def _compute_wrist_distance(self, hand: Sequence[Landmark]) -> float:
        return min((math.dist((hand[0].x, hand[0].y), wrist) for wrist in self._previous_wrists), default=0.0)
