"""Conversion of one track's steps to a pointer position and presses."""

import math
from typing import Literal

from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.protocol.messages import HandPointer, Pointer, ScreenPosition
from handcue.streaming.recognition.frame_result import StepOutput
from handcue.streaming.recognition.pointer_filter import PointerFilter

# The closure (0 open, 1 fist) above which a hand presses and below which it releases, for GRAB_STEP_COUNT steps.
PRESS_CLOSURE, RELEASE_CLOSURE, GRAB_STEP_COUNT = 0.7, 0.4, 2
# A pointer that stays within DWELL_RADIUS of the screen for DWELL_DURATION_S presses, for DWELL_PRESS_S.
DWELL_RADIUS, DWELL_DURATION_S, DWELL_PRESS_S = 0.04, 1.0, 0.15


class GrabSelector:
    """Presses while the hand is closed. A hand that appears closed must open first."""

    def __init__(self) -> None:
        self.is_pressed, self.progress = False, 0.0
        self._is_armed, self._step_count = False, 0

    def update(self, step: StepOutput, position: ScreenPosition) -> None:
        closure = step.pose_scores.closure if step.pose_scores else 0.0
        self._is_armed |= closure < RELEASE_CLOSURE
        is_changing = closure < RELEASE_CLOSURE if self.is_pressed else self._is_armed and closure > PRESS_CLOSURE
        self._step_count = self._step_count + 1 if is_changing else 0
        if self._step_count == GRAB_STEP_COUNT:
            self.is_pressed, self._step_count = not self.is_pressed, 0
        self.progress = 1.0 if self.is_pressed else min(max(closure / PRESS_CLOSURE, 0.0), 1.0) * self._is_armed


class DwellSelector:
    """Clicks when the pointer rests. It must move before it clicks again."""

    def __init__(self) -> None:
        self.is_pressed, self.progress = False, 0.0
        self._rest_position, self._rest_start_s = (math.inf, math.inf), 0.0
        self._press_s: float | None = None

    def update(self, step: StepOutput, position: ScreenPosition) -> None:
        if math.dist(position, self._rest_position) > DWELL_RADIUS:
            self._rest_position, self._rest_start_s, self._press_s = position, step.time_s, None
        self.progress = min((step.time_s - self._rest_start_s) / DWELL_DURATION_S, 1.0)
        if self._press_s is None and self.progress == 1:
            self._press_s = step.time_s
        self.is_pressed = self._press_s is not None and step.time_s - self._press_s < DWELL_PRESS_S
        if self._press_s is not None and not self.is_pressed:
            self.progress = 0.0


class PointerDecoder:
    def __init__(self, hand_id: int, options: RecognitionOptions, scale: float) -> None:
        self._filter = PointerFilter(options.pointer_region, scale)
        self._selector_type = GrabSelector if options.select == "grab" else DwellSelector
        self._selector = self._selector_type()
        self._hand_id = hand_id
        self.is_engaged = True
        """A hand that is not engaged moves the pointer and cannot press."""
        self.state: HandPointer | None = None
        """The state after the last step."""

    def decode_step(self, step: StepOutput) -> list[Pointer]:
        position = self._filter.update_position(step.hand.centre_m, step.hand.dense_points_m, step.time_s)
        was_pressed = self._selector.is_pressed
        if self.is_engaged:
            self._selector.update(step, position)
        else:
            self._selector = self._selector_type()
        self.state = HandPointer(
            hand_id=self._hand_id,
            position_m=step.position_m,
            pointer=position,
            pressed=self._selector.is_pressed,
            progress=self._selector.progress,
            engaged=self.is_engaged,
        )
        if self._selector.is_pressed == was_pressed:
            return []
        return self._create_events("down" if not was_pressed else "up" if self.is_engaged else "cancel", step.time_s)

    def close(self, time_s: float, sequence: int) -> list[Pointer]:
        return self._create_events("cancel", time_s) if self._selector.is_pressed else []

    def _create_events(self, action: Literal["down", "up", "cancel"], time_s: float) -> list[Pointer]:
        assert self.state
        return [Pointer(hand_id=self._hand_id, action=action, pointer=self.state.pointer, time=time_s)]
