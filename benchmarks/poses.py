"""Accuracy of static poses and grab presses on real hands, through `Stream`, and the time for one hand.

Each data set is optional. docs/poses.md describes the files and the measures.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from handcue.models.data.samples import AnnotatedSequence
from handcue.models.datasets.ipn_hand import IPN_HAND
from handcue.models.datasets.shrec17 import SHREC17
from handcue.models.datasets.shrec21 import SHREC21
from handcue.models.poses.hand_model import HAND_LAYOUT
from handcue.models.poses.hand_shapes import sample_hands
from handcue.streaming import Camera, DepthFrame, Frame, JointsFrame, Pose, Recognizer
from handcue.streaming.poses.classifier import load_pose_classifier
from handcue.streaming.poses.decoder import PoseDecoder
from handcue.streaming.sources.simulated import SimulatedSource

# Each data set's class names, and the pose that each shows. None is a shape that is no pose.
SENZ3D_POSES = {
    "open_palm": "open_palm",
    "flat_palm": "open_palm",
    "fist": "fist",
    "index_up": "point",
    "victory": "victory",
    "thumb_index_middle": "three",
    "four": "four",
    "ok": "ok",
    "thumb_sideways": "thumb_side",
    "horns": None,
    "little_finger_up": None,
}
HAGRID_POSES = {
    "palm": "open_palm",
    "stop": "open_palm",
    "fist": "fist",
    "one": "point",
    "two_up": "victory",
    "three": "three",
    "ok": "ok",
    "like": "thumb_up",
}
SHREC21_POSES = {"one": "thumb_up", "two": "victory", "three": "three", "four": "four", "ok": "ok", "menu": "open_palm"}
HAGRID_SCALE = 512
STILL_FRAME_COUNT, STILL_FRAME_RATE_HZ = 8, 15
ANNOTATION_MARGIN_S = 0.5

# A data set's class name, the expected pose and the reported pose.
Outcome = tuple[str, str | None, str | None]


def print_outcomes(title: str, outcomes: list[Outcome]) -> None:
    right_count = sum(reported == expected for _, expected, reported in outcomes)
    wrong_count = sum(reported not in (expected, None) for _, expected, reported in outcomes)
    total = len(outcomes)
    print(f"{title}: {right_count} of {total} right ({right_count / total:.1%}), ", end="")
    print(f"{wrong_count} wrong ({wrong_count / total:.1%}), {total - right_count - wrong_count} missed")
    for name in dict.fromkeys(name for name, _, _ in outcomes):
        counts = Counter(reported for class_name, _, reported in outcomes if class_name == name)
        print(f"    {name:20}", ", ".join(f"{label or 'no pose'} {count}" for label, count in counts.most_common()))


def recognize_poses(recognizer: Recognizer, frames: Iterable[Frame]) -> list[Pose]:
    return recognizer.recognize(frames, poses=True).poses


def classify_still_frame(recognizer: Recognizer, frame: Frame) -> str | None:
    """Return the first pose that is reported while `frame` is repeated for half a second."""
    stream = recognizer.open_stream(poses=True)
    for index in range(STILL_FRAME_COUNT):
        for event in stream.process_frame(replace(frame, time_s=index / STILL_FRAME_RATE_HZ, sequence=index)).events:
            if event.type == "pose":
                return event.label
    return None


def measure_senz3d(recognizer: Recognizer, path: Path, split: str) -> None:
    data = dict(np.load(path))
    height, width = data["depth"].shape[1:]
    camera = Camera(width=width, height=height, intrinsics=tuple(data["intrinsics"]), depth_scale=0.001)
    outcomes = []
    for index in np.flatnonzero(data["subjects"] == (2 if split == "test" else 1)):
        name = str(data["label_names"][data["labels"][index]])
        frame = DepthFrame(data["depth"][index].clip(0).astype(np.uint16), camera, 0)
        outcomes.append((name, SENZ3D_POSES[name], classify_still_frame(recognizer, frame)))
    print_outcomes("Senz3D depth frames", outcomes)


def measure_hagrid(recognizer: Recognizer, path: Path, split: str) -> None:
    data, rows = dict(np.load(path)), slice(int(split == "test"), None, 2)
    outcomes = []
    for positions, name in zip(
        data["positions"][rows], data["label_names"][data["labels"][rows]].tolist(), strict=True
    ):
        frame = JointsFrame.from_mediapipe(positions / HAGRID_SCALE, (HAGRID_SCALE, HAGRID_SCALE), 0)
        outcomes.append((name, HAGRID_POSES[name], classify_still_frame(recognizer, frame)))
    print_outcomes("HaGRID landmarks", outcomes)


def find_longest_pose(events: list[Pose], start_s: float, end_s: float) -> str | None:
    """Return the pose that is active for the longest time between `start_s` and `end_s`, if any is."""
    durations_s: Counter[str] = Counter()
    for index, event in enumerate(events):
        if event.label:
            next_event = next(later for later in events[index + 1 :] if later.hand_id == event.hand_id)
            durations_s[event.label] += max(min(next_event.time, end_s) - max(event.time, start_s), 0)
    return max(+durations_s, key=durations_s.__getitem__, default=None)


def measure_sequences(recognizer: Recognizer, title: str, sequences: Iterable[AnnotatedSequence]) -> None:
    """Print the accuracy in annotated poses, and the rate of poses while a hand is visible outside all annotations."""
    outcomes, idle_labels, idle_duration_s = [], Counter(), 0.0
    for sequence in sequences:
        events = recognize_poses(recognizer, sequence.frames)
        times_s = np.array([frame.time_s for frame in sequence.frames])
        is_idle = np.array([frame.array.size and np.isfinite(frame.array).all() for frame in sequence.frames], bool)
        for span in sequence.annotations:
            is_idle &= (times_s < span.start_s - ANNOTATION_MARGIN_S) | (times_s > span.end_s + ANNOTATION_MARGIN_S)
            if span.label in SHREC21_POSES and span.start_s < min(span.end_s, times_s[-1]):
                reported = find_longest_pose(events, span.start_s, span.end_s)
                outcomes.append((span.label, SHREC21_POSES[span.label], reported))
        idle_duration_s += is_idle.sum() * np.median(np.diff(times_s))
        idle_labels.update(event.label for event in events if event.label and is_idle[times_s.searchsorted(event.time)])
    if outcomes:
        print_outcomes(title, outcomes)
    print(f"{title}: {60 * idle_labels.total() / idle_duration_s:.1f} poses a minute ", end="")
    print(f"in {idle_duration_s / 60:.1f} minutes of non-gesture motion: {dict(idle_labels.most_common())}")


def measure_presses(recognizer: Recognizer, directory: Path, split: str, kind: str) -> None:
    """Print how many of SHREC'17's whole-hand grabs press the pointer, and how many of its swipes do."""
    clips = SHREC17.read(directory, split, kind).clips
    grabs = [clip for clip in clips if (clip.label, clip.variant) == ("grab", "whole_hand")]
    swipes = [clip for clip in clips if clip.label.startswith("swipe")]
    for name, selected_clips in ("grabs", grabs), ("swipes", swipes):
        press_count = sum(
            any(event.type == "pointer" for event in recognizer.recognize(clip.frames, hands=True).hands)
            for clip in selected_clips
        )
        print(f"SHREC'17 {kind}: {press_count} of {len(selected_clips)} {name} press")


def measure_time(recognizer: Recognizer, repeat_count: int) -> None:
    """Print the process time to classify and debounce one simulated hand."""
    hand = recognizer.open_stream().process_frame(next(iter(SimulatedSource([])))).tracks[0]
    joints_m = sample_hands(1, np.random.default_rng(0), 0).joints_m[0].astype(np.float32)
    for name, layout, points_m in ("points", None, hand.dense_points_m), ("joints", HAND_LAYOUT, joints_m):
        classifier, decoder, times_ms = load_pose_classifier(layout), PoseDecoder(), []
        for step in range(repeat_count):
            start_s = time.process_time()
            decoder.push(classifier.classify_hand(points_m, hand.centre_m), hand.centre_m, step / 15)
            times_ms.append(1000 * (time.process_time() - start_s))
        print(f"One hand from {len(points_m)} {name}: {np.median(times_ms):.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("senz3d", "hagrid", "shrec21", "ipn-hand", "shrec17"):
        parser.add_argument(f"--{name}", type=Path, metavar="PATH")
    parser.add_argument("--split", choices=("validation", "test"), default="validation")
    parser.add_argument("--quick", action="store_true", help="Time only a few steps")
    arguments = parser.parse_args()
    depth_recognizer, joints_recognizer, split = Recognizer.load(), Recognizer.load("skeleton"), arguments.split
    measure_time(depth_recognizer, 10 if arguments.quick else 3000)
    if arguments.senz3d:
        measure_senz3d(depth_recognizer, arguments.senz3d, split)
    if arguments.hagrid:
        measure_hagrid(joints_recognizer, arguments.hagrid, split)
    for title, dataset, path in ("SHREC'21", SHREC21, arguments.shrec21), ("IPN Hand", IPN_HAND, arguments.ipn_hand):
        if path:
            measure_sequences(joints_recognizer, title, dataset.read(path, split, "joints").sequences)
    if arguments.shrec17:
        measure_presses(depth_recognizer, arguments.shrec17, split, "points")
        measure_presses(joints_recognizer, arguments.shrec17, split, "joints")


if __name__ == "__main__":
    main()
