"""Scores the tracker and the pointer, and times several hands, poses and the pointer.

python benchmarks/tracking.py [scenes] [pointer] [cost] [--model MODEL] [--shrec17 DIRECTORY] [--split SPLIT] [--quick]

The scenes are simulated, hands included. With --shrec17, the pointer is also scored on SHREC'17's real swipes.
"""

import argparse
from collections import Counter, defaultdict
from itertools import batched, islice
from pathlib import Path

import numpy as np
from timing import QUICK, time_calls_ms
from tracking_scenes import Scene, create_grab_scene, create_scenes

from handcue.streaming import Camera, Recognizer

# A gesture is found by an event of its label between its start and this long after its end.
MAX_DELAY_S = 0.9
SWIPE_DIRECTIONS = {"swipe_right": (1, 0), "swipe_left": (-1, 0), "swipe_up": (0, -1), "swipe_down": (0, 1)}
VGA_CAMERA = Camera(width=640, height=480, intrinsics=(380, 380, 320, 240), depth_scale=0.001)


def score_scene(recognizer: Recognizer, scene: Scene, seed: int) -> Counter:
    results = list(recognizer.open_stream(**scene.options).process_frames(scene.generate_frames(seed)))
    events = [event for result in results for event in result.gestures]
    counts = Counter(frames=len(results), frames_with_hand=sum(bool(result.tracks) for result in results))
    for performer in scene.performers:
        for label, start_s, end_s in performer.gestures:
            matches = [event for event in events if event.label == label and start_s < event.time < end_s + MAX_DELAY_S]
            counts.update(gestures=1, found=bool(matches))
            events = [event for event in events if event not in matches[:1]]
    counts["false"] = len(events)
    return counts


def report_scenes(recognizer: Recognizer) -> None:
    print(f"{'Simulated scene':<42} {'found':>7} {'false':>6} {'frames with a hand':>19}")
    for name in list(create_scenes(0))[: 1 if QUICK else None]:
        seeds = range(10, 11 if QUICK else 14)
        counts = sum((score_scene(recognizer, create_scenes(seed)[name], seed) for seed in seeds), Counter())
        found, hand_share = f"{counts['found']}/{counts['gestures']}", counts["frames_with_hand"] / counts["frames"]
        print(f"{name:<42} {found:>7} {counts['false']:>6} {hand_share:>19.0%}", flush=True)


def get_pointer_path(recognizer: Recognizer, frames) -> np.ndarray:
    """Return the time and the oldest hand's screen position (T, 3)."""
    messages = recognizer.recognize(frames, hands=True, select="dwell").hands
    return np.array([(item.time, *item.hands[0].pointer) for item in messages if item.type == "hands" and item.hands])


def report_pointer_stability(recognizer: Recognizer) -> None:
    print("Pointer on simulated depth: the largest deviation, as a share of the screen")
    for distance_m, noise_m, closing_s in [(0.6, 0.003, 0.3), (0.6, 0.003, 1.2), (1.0, 0.006, 0.5)][
        : 1 if QUICK else None
    ]:
        path = get_pointer_path(
            recognizer, create_grab_scene(closing_s, 3, distance_m, noise_m).generate_frames(seed=10)
        )
        at_rest, closing = path[(path[:, 0] > 0.5) & (path[:, 0] < 3), 1:], path[path[:, 0] >= 3, 1:]
        rest_deviation, closing_deviation = (np.abs(part - at_rest.mean(0)).max() for part in (at_rest, closing))
        print(
            f"  {distance_m} m, {1000 * noise_m:g} mm of noise at 1 m: {rest_deviation:.4f} at rest, "
            f"{closing_deviation:.4f} while closing and opening in {closing_s} s"
        )


def report_real_swipes(recognizers: dict[str, Recognizer], directory: Path, split: str) -> None:
    """A swipe is followed if the pointer moves over 0.1 in its direction, and further than in the opposite one."""
    from handcue.models.datasets.shrec17 import SHREC17

    for kind, recognizer in recognizers.items():
        clips = [clip for clip in SHREC17.read(directory, split, kind).clips if clip.label in SWIPE_DIRECTIONS]
        followed_count = 0
        for clip in clips:
            positions = get_pointer_path(recognizer, clip.frames)[:, 1:]
            travel = (positions - positions[0]) @ SWIPE_DIRECTIONS[clip.label]
            followed_count += travel.max() > max(0.1, -travel.min())
        print(f"SHREC'17 {split} swipes, {kind}: the pointer follows {followed_count} of {len(clips)}")


def report_cost(recognizer: Recognizer) -> None:
    """The cases alternate, so that a change in the machine's speed affects all of them."""
    recordings = {}
    for name in "one hand", "two people side by side", "person walking past":
        scene = create_scenes(10)[name]
        scene.camera = VGA_CAMERA
        recordings[name] = list(islice(scene.generate_frames(seed=10), 20 if QUICK else 150))
    cases = {
        "one hand": ("one hand", {}),
        "one hand, max_hands=1": ("one hand", {"max_hands": 1}),
        "one hand, dwell pointer": ("one hand", {"hands": True, "select": "dwell"}),
        "one hand, poses and grab pointer": ("one hand", {"hands": True, "poses": True}),
        "two hands": ("two people side by side", {}),
        "a person walking past": ("person walking past", {}),
    }
    recognizer.warm_up()
    times_ms = defaultdict(list)
    for _ in range(1 if QUICK else 3):
        streams = {case: recognizer.open_stream(**options) for case, (_, options) in cases.items()}
        for indices in batched(range(len(recordings["one hand"])), 10, strict=False):
            for case, (name, _) in cases.items():
                times_ms[case] += list(
                    time_calls_ms(streams[case].process_frame, (recordings[name][i] for i in indices))
                )
    print(f"{'Processor ms for a stepped 640x480 frame':<42} {'median':>7} {'mean':>7}")
    for case, case_times_ms in times_ms.items():
        print(f"{case:<42} {np.median(case_times_ms):7.3f} {np.mean(case_times_ms):7.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["scenes", "pointer", "cost"])
    parser.add_argument("--model", default="default")
    parser.add_argument("--shrec17", type=Path)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    depth_recognizer, parts = Recognizer.load(arguments.model), arguments.parts or ["scenes", "pointer", "cost"]
    if "scenes" in parts:
        report_scenes(depth_recognizer)
    if "pointer" in parts:
        report_pointer_stability(depth_recognizer)
    if "pointer" in parts and arguments.shrec17:
        by_kind = {"points": depth_recognizer, "joints": Recognizer.load("skeleton")}
        report_real_swipes(by_kind, arguments.shrec17, arguments.split)
    if "cost" in parts:
        report_cost(depth_recognizer)
