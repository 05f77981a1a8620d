"""Training samples that have passed through a simulated camera and the hand detector, as served hands do."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from handcue.models.data.samples import AnnotatedSequence, Clip, Frames, LabelSchema
from handcue.models.data.track_extraction import extract_tracks
from handcue.models.synthesis.keyframes import HAND_POINTS, Doubles, KeyframeClip, KeyframeSequence
from handcue.models.synthesis.scene_renderer import Scene, build_skinned_scene
from handcue.models.synthesis.skinning import SKIN_LAYOUT
from handcue.streaming.core.frames import JointsFrame
from handcue.streaming.simulation.body_model import build_hand, extract_joints
from handcue.streaming.simulation.gesture_keyframes import GESTURE_KEYFRAMES, interpolate_pose
from handcue.streaming.sources.simulated import SimulatedSource

# The first subject numbers, above those of the data sets and the seeds of the demo and the tests.
FIRST_RENDERED_SUBJECT, FIRST_SIMULATED_SUBJECT = 1000, 2000
# A detection further than this from the hand's centre is something else.
MAX_DETECTION_ERROR_M = 0.1
RENDER_FPS = 15


def render_clip(clip: Clip, seed: int) -> Clip | None:
    """Return `clip` as it is detected in a random scene, or None if the detector misses over 15% of its frames."""
    if not (keyframes := KeyframeClip.from_clip(clip)):
        return None
    sequence = KeyframeSequence.starting_at(keyframes)
    sequence.append_keyframes(keyframes)
    scene = replace(Scene.create_random(sequence, np.random.default_rng(seed)), left_handed=False)
    frames = _detect_hand(scene, np.array(sequence.times_s))
    if len(frames) <= 0.85 * len(sequence.times_s):
        return None
    return replace(clip, frames=frames, subject=FIRST_RENDERED_SUBJECT + clip.subject)


def render_sequence(recording: AnnotatedSequence, seed: int) -> AnnotatedSequence:
    """Return the points that are detected on a simulated skin around a recording of a hand's joints."""
    scene = build_skinned_scene(recording, seed)
    frames = _detect_hand(scene, np.arange(0, scene.sequence.end_s, 1 / RENDER_FPS))
    return AnnotatedSequence(frames, tuple(scene.sequence.gestures), recording.subject)


def generate_simulated_clips(subject_index: int, label_schema: LabelSchema) -> Iterator[Clip]:
    """Yield the detected points of one simulated person, for each label that the simulator knows."""
    subject = FIRST_SIMULATED_SUBJECT + subject_index
    for label in _list_simulated_labels(label_schema):
        source = SimulatedSource([label], seed=subject, fps=20, pause_s=0.2)
        (gesture,) = source.performed
        track = max(extract_tracks(source, HAND_POINTS), key=len)
        frames = tuple(frame for frame in track if gesture.start <= frame.time_s <= gesture.end)
        yield Clip(frames, label, label_schema.variants[-1], subject)


def generate_simulated_joint_clips(subject_index: int, label_schema: LabelSchema) -> Iterator[Clip]:
    """Yield the joints of one simulated person, for each label that the simulator knows."""
    for label in _list_simulated_labels(label_schema):
        durations_s, poses = zip(*GESTURE_KEYFRAMES[label], strict=True)
        pose_times_s, frames = np.cumsum(durations_s, dtype=float), []
        for index, time_s in enumerate(np.arange(0, pose_times_s[-1], 1 / 30).tolist()):
            hand = build_hand(interpolate_pose(time_s, pose_times_s, np.array(poses)), np.array([0, 0, 0.6]))
            frames.append(JointsFrame(extract_joints(*hand).astype(np.float32), time_s, index, SKIN_LAYOUT))
        yield Clip(tuple(frames), label, label_schema.variants[-1], FIRST_SIMULATED_SUBJECT + subject_index)


def _list_simulated_labels(label_schema: LabelSchema) -> Iterable[str]:
    return [label for label in GESTURE_KEYFRAMES if label in label_schema.labels]


def _detect_hand(scene: Scene, times_s: Doubles) -> Frames:
    """Return the frames, of those at `times_s`, in which the detector finds the scene's hand."""
    centres_m = dict(zip(times_s.tolist(), scene.compute_centres(times_s), strict=True))
    return tuple(
        frame
        for track in extract_tracks(scene.render_frames(times_s), HAND_POINTS)
        for frame in track
        if np.linalg.norm(frame.array.mean(0) - centres_m[frame.time_s]) < MAX_DETECTION_ERROR_M
    )
