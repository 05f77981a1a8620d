"""Event scores of a depth model in one difficult situation at a time.

The hands are SHREC'17's recorded point clouds. The scenes, and all motion between gestures, are simulated.

python benchmarks/robustness.py MODEL SHREC17_DIRECTORY [--split validation] [--stride 8] [--only TEXT]
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path

import numpy as np

from handcue.models.data.samples import Clip
from handcue.models.datasets.shrec17 import LABEL_SCHEMA, SHREC17
from handcue.models.evaluation.event_metrics import SequenceResult, score_scenes
from handcue.models.evaluation.sequence_runner import generate_scenes
from handcue.models.synthesis.keyframes import KeyframeClip
from handcue.models.synthesis.scene_renderer import Scene, build_scene, create_camera
from handcue.models.synthesis.sequence_builder import SequenceBuilder
from handcue.streaming import DepthFrame, Frame, PointsFrame, Recognizer, Zone

BASE_CAMERA = {"camera": create_camera(640, 480, 75, 0.001), "fps": 30, "distance_m": 0.6, "left_handed": False}
# The distance from the neck to the front of the simulated chest and face, plus half of a hand's thickness.
CHEST_OFFSET_M, FACE_OFFSET_M = 0.11, 0.105


def build_plain_scenes(clips: list[Clip]) -> list[Scene]:
    return [scene for scene in generate_scenes(clips, LABEL_SCHEMA) if scene.sequence.gestures]


def build_custom_scenes(clips: list[Clip], append: Callable[[SequenceBuilder, KeyframeClip], None]) -> list[Scene]:
    """Return scenes in which `append` adds each clip, with a second of rest around it."""
    rng, scenes = np.random.default_rng(0), []
    for keyframe_clips in batched(KeyframeClip.from_clips(clips), 4, strict=False):
        builder = SequenceBuilder(keyframe_clips[0], keyframe_clips, LABEL_SCHEMA, rng)
        for clip in keyframe_clips:
            builder.append_transition(clip, np.zeros(3))
            builder.append_rest(1)
            append(builder, clip)
            builder.append_rest(1)
        scenes.append(Scene.create_random(builder.sequence, rng))
    return scenes


def build_repetition_scenes(clips: list[Clip]) -> list[Scene]:
    def append_repetitions(builder: SequenceBuilder, clip: KeyframeClip) -> None:
        builder.append_clip(clip)
        for _ in range(3):
            builder.append_reset(clip, 0.4)
            builder.append_clip(clip)

    return build_custom_scenes(clips[::3], append_repetitions)


def build_held_swipe_scenes(clips: list[Clip]) -> list[Scene]:
    def append_held_swipe(builder: SequenceBuilder, clip: KeyframeClip) -> None:
        turn = int(np.argmax(clip.path_m @ np.array(LABEL_SCHEMA.strokes[clip.clip.label])))
        builder.append_clip(clip[: max(turn, 4) + 1])
        builder.append_rest(1.5)
        builder.sequence.append_keyframes(clip[max(turn, 4) :: -1], speed=0.5)

    return build_custom_scenes([clip for clip in clips if clip.label in LABEL_SCHEMA.strokes], append_held_swipe)


def build_swipe_scenes(clips: list[Clip]) -> list[Scene]:
    return build_custom_scenes(
        [clip for clip in clips if clip.label in LABEL_SCHEMA.strokes], SequenceBuilder.append_clip
    )


def render_scene(scene: Scene) -> Iterator[DepthFrame]:
    return scene.render_stepped_frames(15)


def render_with_lost_frames(scene: Scene) -> Iterator[DepthFrame]:
    """Drop 0.4 s of frames from a fifth of each gesture on, which is its outward stroke."""
    starts_s = [0.8 * gesture.start_s + 0.2 * gesture.end_s for gesture in scene.sequence.gestures]
    return (frame for frame in render_scene(scene) if not any(0 < frame.time_s - start_s < 0.4 for start_s in starts_s))


def render_with_minimum_range(scene: Scene) -> Iterator[DepthFrame]:
    return (replace(frame, depth=frame.depth * (frame.depth >= 340)) for frame in render_scene(scene))


def render_with_false_object(scene: Scene) -> Iterator[DepthFrame]:
    for frame in render_scene(scene):
        depth = frame.depth.copy()
        depth[300:, 30:110] = 300
        yield replace(frame, depth=depth)


def render_before_body(scene: Scene, neck_y_m: float, surface_offset_m: float) -> Iterator[DepthFrame]:
    """Place the body 4 cm behind the hand's distance at the start of its gestures, at the furthest."""
    times_s = np.arange(0, scene.sequence.end_s, 1 / 15)
    starts = np.searchsorted(times_s, [gesture.start_s for gesture in scene.sequence.gestures])
    hand_z_m = float(scene.compute_centres(times_s)[starts, 2].max()) - scene.distance_m
    return render_scene(replace(scene, neck_m=(0, neck_y_m, hand_z_m + 0.04 + surface_offset_m)))


def generate_clouds_with_stray_point(scene: Scene) -> Iterator[PointsFrame]:
    for frame in scene.generate_tracked_frames(Recognizer.load().manifest.preprocessing):
        yield PointsFrame(np.vstack([frame.array, (0, 0, 1000)]), frame.time_s, frame.sequence)


@dataclass(frozen=True)
class Situation:
    name: str
    scene_fields: dict = field(default_factory=dict)
    build_scenes: Callable[[list[Clip]], list[Scene]] = build_plain_scenes
    generate_frames: Callable[[Scene], Iterable[Frame]] = render_scene


SITUATIONS = (
    Situation("640x480, 75 degrees, 30 fps, 0.6 m"),
    Situation("Left hand", {"left_handed": True}),
    Situation("320x240, 25 fps", {"camera": create_camera(320, 240, 75, 0.001), "fps": 25}),
    Situation("848x480, 100 degrees, 60 fps", {"camera": create_camera(848, 480, 100, 0.001), "fps": 60}),
    Situation("Noise of 10 mm at 1 m", {"noise_m": 0.01}),
    Situation("1.2 m", {"distance_m": 1.2}),
    Situation("Camera tilted down by 40 degrees", {"tilt_degrees": 40}),
    Situation(
        "No reading under 0.34 m, hand at 0.4 m",
        {"camera": create_camera(848, 480, 87, 0.001), "distance_m": 0.4},
        generate_frames=render_with_minimum_range,
    ),
    Situation("4 cm before the chest", generate_frames=lambda scene: render_before_body(scene, -0.25, CHEST_OFFSET_M)),
    Situation("4 cm before the face", generate_frames=lambda scene: render_before_body(scene, 0.12, FACE_OFFSET_M)),
    Situation("A fixed object at 0.3 m", generate_frames=render_with_false_object),
    Situation("A stray point at 1,000 m", generate_frames=generate_clouds_with_stray_point),
    Situation("All gestures in one stream", build_scenes=lambda clips: [build_scene(clips, LABEL_SCHEMA, seed=0)]),
    Situation("Four repetitions, 0.4 s apart", build_scenes=build_repetition_scenes),
    Situation("A swipe held for 1.5 s, then a slow return", build_scenes=build_held_swipe_scenes),
    Situation("0.4 s of frames lost in a swipe", {}, build_swipe_scenes, render_with_lost_frames),
)


def run_situation(recognizer: Recognizer, situation: Situation, clips: list[Clip]) -> Iterator[SequenceResult]:
    for random_scene in situation.build_scenes(clips):
        scene = replace(random_scene, **BASE_CAMERA | situation.scene_fields)
        events = recognizer.recognize(situation.generate_frames(scene), Zone(tilt=scene.tilt_degrees)).events
        yield SequenceResult(scene.get_annotations(LABEL_SCHEMA), events, scene.sequence.end_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--stride", type=int, default=8, help="Take one of this many clips.")
    parser.add_argument("--only", default="", help="Run the situations whose name contains this text.")
    arguments = parser.parse_args()
    recognizer, all_clips = Recognizer.load(arguments.model), SHREC17.read(arguments.data, arguments.split).clips
    clips = [all_clips[index] for index in np.random.default_rng(0).permutation(len(all_clips))[:: arguments.stride]]
    clips.sort(key=lambda clip: clip.subject)
    for situation in (situation for situation in SITUATIONS if arguments.only in situation.name):
        score = score_scenes(list(run_situation(recognizer, situation, clips)))
        print(
            f"{situation.name:<44} {score.gestures:3} gestures, {score.detection_rate:6.1%} found, "
            f"{score.false_per_gesture:.3f} false for each",
            flush=True,
        )


if __name__ == "__main__":
    main()
