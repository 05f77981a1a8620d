"""The recognition state of one source."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from handcue.streaming.core.frames import Frame, JointsFrame
from handcue.streaming.core.layouts import Layout
from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.core.tracked_frame import TrackedFrame, TrackedHand
from handcue.streaming.core.unit_check import LandmarkChecker
from handcue.streaming.core.zone import HandState, Zone
from handcue.streaming.inference.bundle import Bundle
from handcue.streaming.inference.runtime import ModelRuntime, Scores, State, StepInput
from handcue.streaming.poses.classifier import PoseScores, load_pose_classifier
from handcue.streaming.protocol.messages import Event, Gesture, Hands
from handcue.streaming.recognition.frame_result import FrameResult, StepOutput
from handcue.streaming.recognition.track_decoder import DecoderConfig, TrackDecoder
from handcue.streaming.tracking.point_sampling import compute_motion_features
from handcue.streaming.tracking.tracker import Tracker

# How long `finish` repeats each hand's last frame.
FLUSH_DURATION_S = 0.7
# A track that starts within REACQUISITION_WINDOW_S of the end of another may have missed the start of a gesture,
# so it fires no gesture that starts in its first REACQUISITION_BLOCK_S.
REACQUISITION_WINDOW_S, REACQUISITION_BLOCK_S = 1.0, 0.3
# Two hands are crossing when they are this close across the view and in depth.
CROSSING_DISTANCE_M, CROSSING_DEPTH_M = 0.15, 0.2


@dataclass(slots=True, eq=False)
class _TrackState:
    model_state: State
    decoder: TrackDecoder
    hand: TrackedHand
    time_s: float


class Stream:
    """Create it with `Recognizer.open_stream`, and use it from one thread at a time."""

    def __init__(self, bundle: Bundle, runtime: ModelRuntime, zone: Zone, config: DecoderConfig) -> None:
        manifest = bundle.manifest
        # A user's own bundle may have been trained on raw landmarks.
        self._landmark_checker = LandmarkChecker() if bundle.is_shipped else None
        config.options.validate_labels(manifest.labels)
        self.runtime, self._manifest, self._config = runtime, manifest, config
        self._period_s, self._scale = 1 / manifest.step_rate_hz, manifest.preprocessing.scale
        self.step_count = 0
        """The number of model steps so far, summed over hands."""
        self.hand: HandState = "lost"
        self._tracks: dict[int, _TrackState] = {}
        self._pending_events: list[Event] = []
        self._prepared_frame: TrackedFrame | None = None
        self._input_layout: Layout | None = None
        self._time_s, self._sequence, self._last_track_end_s = 0.0, 0, -math.inf
        self._tracker = self._create_tracker(zone)

    @property
    def zone(self) -> Zone:
        """The zone in effect, with the default range filled in."""
        return self._tracker.zone

    @property
    def options(self) -> RecognitionOptions:
        return self._config.options

    def configure(
        self,
        *,
        zone: Zone | None = None,
        options: RecognitionOptions | None = None,
        poses: bool | None = None,
        hands: bool | None = None,
    ) -> None:
        """Change the given settings from the next frame on. An invalid one raises InputError and changes nothing."""
        config = DecoderConfig(
            options or self.options,
            self._config.poses if poses is None else poses,
            self._config.hands if hands is None else hands,
        )
        config.options.validate_labels(self._manifest.labels)
        self._tracker.configure(zone or self.zone, config.options.max_hands)
        self._config = config
        for track in self._tracks.values():
            self._pending_events += track.decoder.configure(config, self._time_s, self._sequence)

    def push(self, frame: Frame | TrackedFrame) -> list[Gesture]:
        """Process the next frame, and return the gestures that it completes."""
        return self.process_frame(frame).gestures

    def flush(self) -> list[Gesture]:
        """End the recording, and return the gestures that end with it."""
        return self.finish().gestures

    def play(self, frames: Iterable[Frame]) -> Iterator[Gesture]:
        """Yield the gestures of a whole recording."""
        return (gesture for result in self.process_frames(frames) for gesture in result.gestures)

    def process_frame(self, frame: Frame | TrackedFrame) -> FrameResult:
        """Process the next frame, and return its hands, scores and events."""
        inputs = self.prepare_inputs(frame)
        return self.apply_outputs(self.runtime(inputs) if inputs else [])

    def process_frames(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        """Yield the result of each frame of a recording, and then that of `finish`."""
        yield from map(self.process_frame, frames)
        yield self.finish()

    def finish(self) -> FrameResult:
        """End the recording: complete the gestures that end with it, and reset."""
        self._tracker.finish()
        tracks, predictions, gestures = list(self._tracks.values()), [], []
        for _ in range(round(FLUSH_DURATION_S / self._period_s) if tracks else 0):
            inputs = [self._create_input(track, track.hand, track.time_s + self._period_s) for track in tracks]
            for track, output in zip(tracks, self.runtime(inputs), strict=True):
                predictions.append(step := self._apply_output(track, *output, pose_scores=None))
                gestures += track.decoder.decode_gestures(step)
        end_s = self._time_s
        gestures = [
            event.model_copy(update={"start": min(event.start, end_s), "end": min(event.end, end_s), "time": end_s})
            for event in gestures
        ]
        return FrameResult((), tuple(predictions), (*gestures, *self.reset().events), self.hand)

    def reset(self) -> FrameResult:
        """Discard all tracks and unfinished gestures. The result's events cancel presses and end poses."""
        events, self._pending_events = self._pending_events, []
        for track in self._tracks.values():
            events += track.decoder.close(self._time_s, self._sequence)
        if self._tracks and self._config.hands:
            events.append(Hands(time=self._time_s, sequence=self._sequence, hands=()))
        self._tracks, self._last_track_end_s, self.hand = {}, -math.inf, "lost"
        self._tracker = self._create_tracker(self.zone)
        return FrameResult((), (), tuple(events), self.hand)

    def prepare_inputs(self, frame: Frame | TrackedFrame) -> list[StepInput]:
        """Run the part of `process_frame` before the model, to batch several streams. `apply_outputs` must follow."""
        self._prepared_frame = tracked = self._tracker.track_frame(frame)
        if not tracked:
            return []
        if isinstance(frame, JointsFrame):
            self._input_layout = frame.layout
            if self._landmark_checker:
                self._landmark_checker.check_frame(frame)
        self._time_s, self._sequence = tracked.time_s, tracked.sequence
        hand_ids = [*tracked.missing_hand_ids, *(hand.hand_id for hand in tracked.hands)]
        for hand_id in [hand_id for hand_id in self._tracks if hand_id not in hand_ids]:
            self._pending_events += self._tracks.pop(hand_id).decoder.close(self._time_s, self._sequence)
            self._last_track_end_s = self._time_s
        if tracked.hands or not self._tracks:
            self.hand = tracked.state
        tracks = [self._tracks.get(hand.hand_id) or self._start_track(hand) for hand in tracked.hands]
        inputs = [self._create_input(*pair, self._time_s) for pair in zip(tracks, tracked.hands, strict=True)]
        self._block_crossing_gestures()
        return inputs

    def apply_outputs(self, outputs: Sequence[tuple[Scores, State]]) -> FrameResult:
        """Run the part of `process_frame` after the model, given the runtime's output for each prepared input."""
        if not (tracked := self._prepared_frame):
            return FrameResult((), (), (), self.hand, skipped=True)
        events, predictions, self._pending_events = self._pending_events, [], []
        for hand, output in zip(tracked.hands, outputs, strict=True):
            track = self._tracks[hand.hand_id]
            predictions.append(step := self._apply_output(track, *output, pose_scores=self._classify_pose(hand)))
            events += track.decoder.decode_step(step)
        if self._config.hands:
            decoders = [track.decoder.pointer_decoder for track in self._tracks.values()]
            hands = tuple(decoder.state for decoder in decoders if decoder and decoder.state)
            events.append(Hands(time=self._time_s, sequence=self._sequence, hands=hands))
        return FrameResult(tracked.hands, tuple(predictions), tuple(events), self.hand)

    def _create_tracker(self, zone: Zone) -> Tracker:
        return Tracker(self._manifest.step_rate_hz, self._manifest.preprocessing, zone, self.options.max_hands)

    def _start_track(self, hand: TrackedHand) -> _TrackState:
        decoder = TrackDecoder(hand.hand_id, self._manifest, self._time_s, self._config)
        if 0 <= self._time_s - self._last_track_end_s < REACQUISITION_WINDOW_S:
            decoder.earliest_gesture_start_s = self._time_s + REACQUISITION_BLOCK_S
        track = self._tracks[hand.hand_id] = _TrackState(self.runtime.initial_state(), decoder, hand, self._time_s)
        return track

    def _block_crossing_gestures(self) -> None:
        """Crossing hands occlude each other and may exchange tracks, so their motion is no gesture."""
        for first, second in combinations(self._tracks.values(), 2):
            x, y, z = ((first.hand.centre_m - second.hand.centre_m) / self._scale).tolist()
            if math.hypot(x, y) < CROSSING_DISTANCE_M and abs(z) < CROSSING_DEPTH_M:
                for track in first, second:
                    track.decoder.earliest_gesture_start_s = self._time_s + REACQUISITION_BLOCK_S

    def _create_input(self, track: _TrackState, hand: TrackedHand, time_s: float) -> StepInput:
        elapsed_s = np.array([time_s - track.time_s or self._period_s], np.float32)
        motion = compute_motion_features((hand.centre_m - track.hand.centre_m) / self._scale, elapsed_s)
        track.hand, track.time_s = hand, time_s
        return StepInput(hand.points_m if self._scale == 1 else hand.points_m / self._scale, motion, track.model_state)

    def _apply_output(
        self, track: _TrackState, scores: Scores, model_state: State, pose_scores: PoseScores | None
    ) -> StepOutput:
        track.model_state = model_state
        self.step_count += 1
        position_m = tuple(track.hand.centre_m.tolist())
        return StepOutput(scores, position_m, track.time_s, self._sequence, track.hand, pose_scores)

    def _classify_pose(self, hand: TrackedHand) -> PoseScores | None:
        preprocessing = self._manifest.preprocessing
        if not self._config.needs_pose_scores or preprocessing.region != "hand" or preprocessing.dimensions != 3:
            return None
        classifier = load_pose_classifier(self._input_layout or preprocessing.layout)
        return classifier.classify_hand(hand.dense_points_m, hand.centre_m) if classifier else None
