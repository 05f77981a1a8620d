"""Simulated depth scenes that stress the tracker. Coordinates are levelled, in metres."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from handcue.streaming import Camera, DepthFrame
from handcue.streaming.simulation.body_model import HandPose, build_arm, build_hand, build_torso, create_capsule
from handcue.streaming.simulation.depth_renderer import DepthRenderer
from handcue.streaming.simulation.gesture_keyframes import GESTURE_KEYFRAMES, interpolate_pose

FPS = 15
LABELS = ("swipe_right", "tap", "swipe_left", "rotate_clockwise", "shake", "swipe_right")
CAMERA = Camera(width=424, height=240, intrinsics=(230, 230, 212, 120), depth_scale=0.001)
NO_CAPSULES = np.empty((0, 8))
# From the wrist to the centre of an open hand's visible surface.
PALM_OFFSET_M = np.array([0.01, -0.075, -0.03])
_MIRROR = np.tile([-1, 1, 1, 1], 2)


class Performer:
    """A person whose hand performs `labels`, from `start_s` on, with a pause of one second before each."""

    def __init__(self, wrist_m, neck_offset_m=(0.2, -0.06, 0.33), labels: Sequence[str] = LABELS, start_s=0.0) -> None:
        self.wrist_m, self.neck_m = np.array(wrist_m), np.add(wrist_m, neck_offset_m)
        self.gestures, times_s, poses = [], [0.0, start_s + 1], [HandPose()] * 2
        for label in labels:
            gesture_start_s = times_s[-1]
            for duration_s, pose in GESTURE_KEYFRAMES[label][1:]:
                times_s.append(times_s[-1] + duration_s)
                poses.append(pose)
            self.gestures.append((label, gesture_start_s, times_s[-1]))
            times_s.append(times_s[-1] + 1)
            poses.append(poses[-1])
        self.end_s, self._times_s, self._poses = times_s[-1], np.array(times_s), np.array(poses)

    def get_pose(self, time_s: float) -> HandPose:
        return interpolate_pose(min(time_s, self.end_s - 1e-6), self._times_s, self._poses)

    def build_capsules(self, time_s: float) -> np.ndarray:
        return np.vstack([build_torso(self.neck_m), build_limb(self.get_pose(time_s), self.wrist_m, self.neck_m)])


def build_limb(pose: HandPose, home_m, neck_m, is_left: bool = False) -> np.ndarray:
    """Return a hand and its arm."""
    side = (-1, 1, 1) if is_left else (1, 1, 1)
    hand, wrist_m = build_hand(pose, np.multiply(home_m, side))
    limb = np.vstack([hand, build_arm(wrist_m, np.multiply(neck_m, side) + np.array([-0.19, 0.07, 0]))])
    return limb * _MIRROR if is_left else limb


def build_walker(time_s: float, distance_m: float, neck_y_m: float) -> np.ndarray:
    """Return a person in profile who walks across the view and back, with hanging, swinging arms."""
    parts = [build_torso(np.zeros(3))]
    for side in -1, 1:
        swing = 0.35 * side * np.sin(5 * time_s)
        shoulder_m = np.array([0.21 * side, 0.07, 0])
        elbow_m = shoulder_m + 0.3 * np.array([0.1 * side, np.cos(swing), np.sin(swing)])
        wrist_m = elbow_m + 0.26 * np.array([0, np.cos(swing - 0.3), np.sin(swing - 0.3)])
        hand = build_hand(HandPose(roll=180, yaw=80, pointer=0.3, others=0.3, spread=0), wrist_m)[0]
        arm = [create_capsule(shoulder_m, 0.05, elbow_m, 0.04), create_capsule(elbow_m, 0.04, wrist_m, 0.025)]
        leg = create_capsule((0.09 * side, 0.65, 0), 0.09, (0.09 * side, 1.45, -0.8 * swing), 0.05)
        parts += [hand, arm, [leg]]
    position_m = (abs(time_s * 0.8 % 5.6 - 2.8) - 1.4, neck_y_m, distance_m)
    return transform_capsules(np.vstack(parts), Rotation.from_euler("y", 80, degrees=True), position_m)


def transform_capsules(capsules: np.ndarray, rotation: Rotation, offset_m=(0, 0, 0)) -> np.ndarray:
    ends = capsules.reshape(-1, 4).copy()
    ends[:, :3] = ends[:, :3] @ rotation.as_matrix().T + offset_m
    return ends.reshape(-1, 8)


@dataclass
class Scene:
    performers: Sequence[Performer]
    build_extras: Callable[[float], np.ndarray] = lambda time_s: NO_CAPSULES
    camera: Camera = CAMERA
    noise_m: float = 0.003
    min_range_m: float = 0.0
    tilt: float = 0.0
    options: dict = field(default_factory=dict)
    duration_s: float = 0.0
    lost_intervals_s: Sequence[tuple[float, float]] = ()

    def generate_frames(self, seed: int) -> Iterator[DepthFrame]:
        renderer = DepthRenderer(self.camera, NO_CAPSULES, 3.0, self.noise_m, np.random.default_rng(seed))
        rotation = Rotation.from_euler("x", self.tilt, degrees=True)
        duration_s = max([self.duration_s, *(performer.end_s for performer in self.performers)])
        for sequence in range(int(duration_s * FPS)):
            time_s = sequence / FPS
            if any(start_s < time_s < end_s for start_s, end_s in self.lost_intervals_s):
                continue
            people = [performer.build_capsules(time_s) for performer in self.performers]
            depth = renderer.capture(transform_capsules(np.vstack([*people, self.build_extras(time_s)]), rotation))
            depth[depth < self.min_range_m / self.camera.depth_scale] = 0
            yield DepthFrame(depth, self.camera, time_s, sequence)


def create_scenes(seed: int) -> dict[str, Scene]:
    """The seed varies the performer's position."""
    offset_m = np.random.default_rng(seed).uniform(-1, 1, 3) * (0.04, 0.02, 0.04)

    def create_performer(x=-0.03, y=0.08, z=0.6, **keywords) -> Performer:
        return Performer(offset_m + np.array([x, y, z]), **keywords)

    def build_raised_hand(time_s: float) -> np.ndarray:
        pose = HandPose(*(0.025 * np.sin(time_s * np.array([0.7, 0.45, 0.55]) + seed)))
        return build_limb(pose, narrow.neck_m + np.array([0.27, 0.06, -0.3]), narrow.neck_m, is_left=True)

    def build_crossing_hands(time_s: float) -> np.ndarray:
        right_m, neck_m = 0.14 - 0.28 * np.sin(max(time_s - 1, 0) * (1 + 0.15 * seed)) ** 2, np.array([0, 0.02, 0.95])
        limbs = [
            build_limb(HandPose(right=right_m), offset_m + np.array([0, 0.08, z]), neck_m, is_left)
            for z, is_left in ((0.57, False), (0.65, True))
        ]
        return np.vstack([build_torso(neck_m), *limbs])

    def build_bystander(time_s: float) -> np.ndarray:
        return bystander.build_capsules(time_s) if time_s > 2 else NO_CAPSULES

    usual, narrow = create_performer(), create_performer(x=-0.22, z=0.7)
    pair = [create_performer(x=-0.38, z=0.85), create_performer(x=0.3, z=0.9, labels=LABELS[::-1], start_s=0.7)]
    bystander, resting = create_performer(x=0.3, z=0.75, start_s=2), create_performer(x=-0.38, z=0.85, labels=())
    post = np.array([create_capsule((0.16, 0.02, 0.33), 0.035, (0.17, 0.3, 0.33), 0.02)])
    ghost = np.array([create_capsule((0.17, -0.05, 0.33), 0.04, (0.17, 0.0, 0.33), 0.04)])
    wide_camera = Camera(width=424, height=240, intrinsics=(190, 190, 212, 120), depth_scale=0.001)
    swipes = create_performer(labels=("swipe_right", "swipe_left") * 3)
    lost_intervals_s = [
        (start_s + 0.13 * index, start_s + 0.13 * index + 0.4) for index, (_, start_s, _) in enumerate(swipes.gestures)
    ]
    return {
        "one hand": Scene([usual]),
        "4 cm before the chest": Scene([create_performer(neck_offset_m=(0.05, -0.3, 0.145))]),
        "4 cm before the face": Scene([create_performer(neck_offset_m=(0.0, 0.05, 0.135))]),
        "no readings under 0.34 m, hand at 0.4 m": Scene([create_performer(z=0.44)], min_range_m=0.34),
        "96 degree view, twice the noise, 1.1 m": Scene([create_performer(z=1.1)], camera=wide_camera, noise_m=0.006),
        "camera 40 degrees down": Scene([create_performer(y=0.48, z=0.55)], tilt=40, options={"tilt": 40}),
        "fixed post at 0.3 m": Scene([usual], lambda time_s: post),
        "fixed blob at 0.3 m": Scene([usual], lambda time_s: ghost),
        "fixed blob at 0.3 m, max_hands=1": Scene([usual], lambda time_s: ghost, options={"max_hands": 1}),
        "0.4 s lost during each swipe": Scene([swipes], lost_intervals_s=lost_intervals_s),
        "other hand raised and drifting": Scene([narrow], build_raised_hand),
        "two people side by side": Scene(pair),
        "later bystander, max_hands=1": Scene([resting], build_bystander, options={"max_hands": 1}, duration_s=14),
        "crossing hands": Scene([], build_crossing_hands, duration_s=12),
        "person walking past": Scene(
            [], lambda time_s: build_walker(time_s, 0.7 + 0.15 * (seed % 4), -0.3 * (seed % 3)), duration_s=14
        ),
    }


def create_grab_scene(closing_s: float, rest_s: float, distance_m: float = 0.6, noise_m: float = 0.003) -> Scene:
    """A hand rests, closes to a fist, rests, opens and rests, with its wrist at one position."""
    wrist_m, neck_m = np.array([-0.03, 0.08, distance_m]), np.array([0.17, 0.02, distance_m + 0.33])
    times_s = np.cumsum([0, rest_s, closing_s, rest_s, closing_s, rest_s])
    fist = HandPose(pointer=0.95, others=0.95, thumb=0.9, spread=0)
    poses = np.array([HandPose(), HandPose(), fist, fist, HandPose(), HandPose()])

    def build_person(time_s: float) -> np.ndarray:
        return np.vstack([build_torso(neck_m), build_limb(interpolate_pose(time_s, times_s, poses), wrist_m, neck_m)])

    return Scene([], build_person, noise_m=noise_m, duration_s=times_s[-1])
