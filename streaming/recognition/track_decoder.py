"""All decoders of one track, and the engagement state that gates their events."""

import math
from dataclasses import dataclass

from handcue.streaming.core.pose_labels import POSE_LABELS
from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.inference.bundle import Manifest
from handcue.streaming.protocol.messages import Event, Gesture
from handcue.streaming.recognition.frame_result import EventDecoder, StepOutput
from handcue.streaming.recognition.gesture_decoder import GestureDecoder
from handcue.streaming.recognition.pointer_decoder import PointerDecoder
from handcue.streaming.recognition.static_pose_decoder import StaticPoseDecoder


@dataclass(frozen=True, slots=True)
class DecoderConfig:
    options: RecognitionOptions
    poses: bool
    hands: bool

    @property
    def decodes_poses(self) -> bool:
        return self.poses or self.options.wake in POSE_LABELS

    @property
    def needs_pose_scores(self) -> bool:
        return self.decodes_poses or (self.hands and self.options.select == "grab")


class TrackDecoder:
    def __init__(self, hand_id: int, manifest: Manifest, start_s: float, config: DecoderConfig) -> None:
        self._hand_id, self._scale, self._config = hand_id, manifest.preprocessing.scale, config
        self._gesture_decoder = GestureDecoder(manifest, start_s)
        self._pose_decoder: StaticPoseDecoder | None = None
        self.pointer_decoder: PointerDecoder | None = None
        self._last_activity_s = -math.inf
        self.earliest_gesture_start_s = -math.inf
        """A gesture that starts before this time is discarded."""
        self.configure(config, start_s, 0)

    def configure(self, config: DecoderConfig, time_s: float, sequence: int) -> list[Event]:
        """Apply `config`, and return the closing events of the decoders that it removes or replaces."""
        previous, options, self._config = self._config.options, config.options, config
        if options.wake != previous.wake:
            self._last_activity_s = -math.inf
        # The wake gesture is decoded even if it is not one of the active labels.
        labels = (*options.labels, options.wake) if options.labels is not None and options.wake else options.labels
        self._gesture_decoder.configure(options.model_copy(update={"labels": labels}))
        events: list[Event] = []
        if self._pose_decoder and not config.decodes_poses:
            events += self._pose_decoder.close(time_s, sequence)
            self._pose_decoder = None
        has_same_pointer = (options.select, options.pointer_region) == (previous.select, previous.pointer_region)
        if self.pointer_decoder and not (config.hands and has_same_pointer):
            events += self.pointer_decoder.close(time_s, sequence)
            self.pointer_decoder = None
        if config.decodes_poses and not self._pose_decoder:
            self._pose_decoder = StaticPoseDecoder(self._hand_id)
        if config.hands and not self.pointer_decoder:
            self.pointer_decoder = PointerDecoder(self._hand_id, options, self._scale)
        return events

    def decode_step(self, step: StepOutput) -> list[Event]:
        events: list[Event] = [*self.decode_gestures(step)]
        if pose_decoder := self._pose_decoder:
            if pose_decoder.label and pose_decoder.label == self._config.options.wake:
                self._last_activity_s = step.time_s
            pose_decoder.is_reporting = self._config.poses and self._is_engaged(step.time_s)
            events += pose_decoder.decode_step(step)
        if pointer_decoder := self.pointer_decoder:
            pointer_decoder.is_engaged = self._is_engaged(step.time_s)
            events += pointer_decoder.decode_step(step)
            if pointer_decoder.state and pointer_decoder.state.pressed:
                self._last_activity_s = step.time_s
        return events

    def decode_gestures(self, step: StepOutput) -> list[Gesture]:
        """Return the step's gestures. The gesture that engages the hand is not one of them."""
        gestures, options = [], self._config.options
        for gesture in self._gesture_decoder.decode_step(step):
            if gesture.start < self.earliest_gesture_start_s:
                continue
            is_engaged = self._is_engaged(step.time_s)
            if is_engaged or gesture.label == options.wake:
                self._last_activity_s = step.time_s
            if is_engaged and (options.labels is None or gesture.label in options.labels):
                gestures.append(gesture)
        return gestures

    def close(self, time_s: float, sequence: int) -> list[Event]:
        decoders: list[EventDecoder | None] = [self._gesture_decoder, self._pose_decoder, self.pointer_decoder]
        return [event for decoder in decoders if decoder for event in decoder.close(time_s, sequence)]

    def _is_engaged(self, time_s: float) -> bool:
        options = self._config.options
        return not options.wake or time_s - self._last_activity_s <= options.engagement_timeout_s
