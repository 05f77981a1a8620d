"""Rendering of recorded hands as depth video. The arm, body, room and sensor are simulated."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from handcue.models.data.samples import AnnotatedSequence, Clip, GestureAnnotation, LabelSchema
from handcue.models.synthesis.keyframes import HAND_POINTS, Doubles, KeyframeClip, KeyframeSequence, estimate_wrists
from handcue.models.synthesis.segment_sampler import extract_hand_joints
from handcue.models.synthesis.sequence_builder import SequenceBuilder
from handcue.models.synthesis.skinning import SKIN_LAYOUT, build_skin
from handcue.streaming.core.frames import Camera, DepthFrame, Floats, JointsFrame, PointsFrame, mirror_points
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.simulation.body_model import build_arm, build_torso, create_capsule
from handcue.streaming.simulation.depth_renderer import Capsules, DepthRenderer
from handcue.streaming.tracking.rate_limiter import FrameAction, FrameRateLimiter

IMAGE_SIZES_PX = ((320, 240), (424, 240), (640, 480), (848, 480))
# The radius of the sphere that is drawn for each point of a recorded cloud.
POINT_RADIUS_M = 0.0065
TRACKER_FPS = 30
_CHUNK_FRAME_COUNT = 256


@dataclass(frozen=True, eq=False)
class Scene:
    """One subject's motion in front of one camera. A `left_handed` scene is the mirror image of its sequence."""

    sequence: KeyframeSequence
    camera: Camera
    fps: float
    distance_m: float
    left_handed: bool
    seed: int
    noise_m: float | None = None
    """The depth noise at 1 m. By default it is random, from 1 to 5 mm."""
    neck_m: tuple[float, float, float] | None = None
    """The position of the neck relative to the hand's median position. By default it is random."""
    tilt_degrees: float = 0
    """The angle by which the camera looks down on the hand."""

    @classmethod
    def create_random(cls, sequence: KeyframeSequence, rng: np.random.Generator) -> Self:
        """Return `sequence` with a random camera, distance and handedness."""
        width, height = IMAGE_SIZES_PX[rng.integers(len(IMAGE_SIZES_PX))]
        camera = create_camera(width, height, rng.uniform(55, 90), float(rng.choice([0.0001, 0.00025, 0.001])))
        # The view at the hand's distance is at least as tall as it was for the recording.
        distance_m = rng.uniform(min(max(0.55 * camera.intrinsics[0] / height, 0.4), 1), 1)
        fps, left_handed = float(rng.choice([15, 30, 60, 90])), rng.random() < 0.5
        return cls(sequence, camera, fps, distance_m, left_handed, int(rng.integers(2**31)))

    def get_annotations(self, label_schema: LabelSchema) -> tuple[GestureAnnotation, ...]:
        return tuple(
            replace(gesture, label=label_schema.get_mirrored_label(gesture.label)) if self.left_handed else gesture
            for gesture in self.sequence.gestures
        )

    def render_stepped_frames(self, step_rate_hz: float) -> Iterator[DepthFrame]:
        """Yield the frames that a model at `step_rate_hz` steps on. The others would not change its result."""
        get_action, times_s = FrameRateLimiter(step_rate_hz), np.arange(int(self.sequence.end_s * self.fps)) / self.fps
        return self.render_frames(
            np.array([time_s for time_s in times_s if get_action(time_s) is not FrameAction.SKIP])
        )

    def generate_tracked_frames(self, preprocessing: Preprocessing) -> Iterator[PointsFrame | JointsFrame]:
        """Yield the sequence's own points or joints, without a camera."""
        times_s = np.arange(int(self.sequence.end_s * TRACKER_FPS)) / TRACKER_FPS
        rows_m = self.sequence.sample_frames(times_s)[0] + self.compute_centres(times_s)[:, None]
        rows_m = mirror_points(rows_m) if self.left_handed else rows_m
        # Scaling a body's distance with its size would put it beyond the default range.
        rows_m = rows_m * preprocessing.scale - np.array(
            [0, 0, max(self.distance_m * preprocessing.scale - 2.5, 0)], np.float32
        )
        frame_type = JointsFrame if preprocessing.layout else PointsFrame
        return (frame_type(row_m, index / TRACKER_FPS, index) for index, row_m in enumerate(rows_m))

    def compute_centres(self, times_s: Doubles) -> Floats:
        """Return the hand's centre (T, 3) at `times_s`, as an untilted camera sees it."""
        path_m = self.sequence.sample_path(times_s)
        return np.asarray(path_m - np.median(path_m, axis=0) + np.array([0, 0, self.distance_m], np.float32))

    def render_frames(self, times_s: Doubles) -> Iterator[DepthFrame]:
        rng, centres_m = np.random.default_rng(self.seed), self.compute_centres(times_s)
        neck_offset_m = rng.uniform(0.05, 0.25), rng.uniform(-0.05, 0.1), rng.uniform(0.3, 0.5)
        neck_m = np.add(self.neck_m or neck_offset_m, (0, 0, self.distance_m))
        desk = create_capsule((-1, 0.33, self.distance_m - 0.1), 0.04, (1, 0.33, self.distance_m - 0.1), 0.04)
        scenery = np.vstack([build_torso(neck_m), desk]) if rng.random() < 0.5 else build_torso(neck_m)
        wall_m, noise_m = neck_m[2] + rng.uniform(0.3, 2), rng.uniform(0.001, 0.005)
        renderer = DepthRenderer(self.camera, self._tilt_capsules(scenery), wall_m, self.noise_m or noise_m, rng)
        # The same image, declared as mirrored, shows a left hand.
        camera = self.camera.model_copy(update={"mirrored": self.left_handed})
        hands = self._build_hands(times_s, centres_m)
        for time_s, is_tracked, (hand, wrist_m) in zip(
            times_s.tolist(), self.sequence.is_tracked(times_s), hands, strict=True
        ):
            arm = build_arm(wrist_m.astype(np.float64), neck_m + np.array([-0.19, 0.07, 0]))
            capsules = np.vstack([hand, arm])
            depth = renderer.capture(self._tilt_capsules(capsules if is_tracked else capsules[:0]))
            yield DepthFrame(depth, camera, time_s, round(time_s * self.fps))

    def _build_hands(self, times_s: Doubles, centres_m: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each frame's hand as capsules, and its wrist. Joints get a simulated skin."""
        for start in range(0, len(times_s), _CHUNK_FRAME_COUNT):
            chunk = slice(start, start + _CHUNK_FRAME_COUNT)
            shapes_m, chunk_centres_m = self.sequence.sample_frames(times_s[chunk])[0], centres_m[chunk]
            rows_m = shapes_m + chunk_centres_m[:, None]
            if self.sequence.are_joints:
                yield from zip(build_skin(rows_m, np.random.default_rng(self.seed)), rows_m[:, 0], strict=True)
            else:
                spheres = np.insert(
                    rows_m + np.array([0, 0, 0.7 * POINT_RADIUS_M], np.float32), 3, POINT_RADIUS_M, axis=2
                )
                wrists_m = (
                    chunk_centres_m + estimate_wrists(shapes_m, np.array([0, 0.85, 0.53], np.float32)) + (0, 0, 0.018)
                )
                yield from zip(np.tile(spheres, 2), wrists_m, strict=True)

    def _tilt_capsules(self, capsules: Capsules) -> Capsules:
        """Return `capsules` as seen by a camera that has orbited upward around the hand by `tilt_degrees`."""
        sine, cosine = math.sin(math.radians(self.tilt_degrees)), math.cos(math.radians(self.tilt_degrees))
        pivot_m = np.array([0, 0, self.distance_m, 0])
        rotation = np.array([[1, 0, 0, 0], [0, cosine, sine, 0], [0, -sine, cosine, 0], [0, 0, 0, 1]])
        return np.asarray(((capsules.reshape(-1, 4) - pivot_m) @ rotation + pivot_m).reshape(-1, 8))


def create_camera(width: int, height: int, field_of_view_degrees: float, depth_scale: float) -> Camera:
    """Return a pinhole camera with the horizontal `field_of_view_degrees`."""
    focal_px = width / 2 / math.tan(math.radians(field_of_view_degrees) / 2)
    intrinsics = focal_px, focal_px, width / 2, height / 2
    return Camera(width=width, height=height, intrinsics=intrinsics, depth_scale=depth_scale)


def build_scene(
    clips: Sequence[Clip],
    label_schema: LabelSchema,
    seed: int,
    *,
    idle_s: float = 0,
    preprocessing: Preprocessing = HAND_POINTS,
) -> Scene:
    """Return one subject's clips in order, joined by synthetic motion or, given `idle_s`, only that much of it."""
    rng = np.random.default_rng(seed)
    keyframe_clips = KeyframeClip.from_clips(clips, preprocessing)
    home_m = np.median([clip.path_m[0] for clip in keyframe_clips], axis=0)
    builder = SequenceBuilder(keyframe_clips[0], keyframe_clips, label_schema, rng)
    builder.append_rest(1)
    for clip in [] if idle_s else keyframe_clips:
        # Each clip starts where it was recorded, which keeps the hand in view.
        builder.append_transition(clip, clip.path_m[0] - home_m)
        builder.append_gesture(clip, augment=False)
        if rng.random() < 0.3:
            builder.append_idle_motion()
    while builder.sequence.end_s < idle_s:
        builder.append_idle_motion()
        if np.linalg.norm(builder.sequence.path_m[-1]) > 0.12:
            builder.append_transition(keyframe_clips[0], np.zeros(3))
    builder.append_rest(1)
    scene = Scene.create_random(builder.sequence, rng)
    return scene if label_schema.mirror_pairs is not None else replace(scene, left_handed=False)


def build_skinned_scene(recording: AnnotatedSequence, seed: int) -> Scene:
    """Return a recording of a hand's joints before a random wide-angle camera. It starts at its first tracked frame."""
    rng, segment = np.random.default_rng(seed), extract_hand_joints(recording, SKIN_LAYOUT, smooth_distance=True)
    sequence = KeyframeSequence.starting_at(segment.keyframes)
    sequence.append_recording(segment.keyframes, segment.annotations)
    camera = create_camera(*IMAGE_SIZES_PX[rng.integers(1, 3)], rng.uniform(75, 90), 0.001)
    return Scene(sequence, camera, 30, rng.uniform(0.6, 0.8), False, int(rng.integers(2**31)))
