"""The source `simulated`: a rendered person who performs a list of gestures, separated by pauses."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import BaseModel

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Camera, DepthFrame
from handcue.streaming.simulation.body_model import build_arm, build_hand, build_torso
from handcue.streaming.simulation.depth_renderer import DepthRenderer
from handcue.streaming.simulation.gesture_keyframes import GESTURE_KEYFRAMES, OPEN, interpolate_pose
from handcue.streaming.sources.base import FrameSource, SourceOptions

GESTURES = tuple(GESTURE_KEYFRAMES)
CAMERA = Camera(width=640, height=480, intrinsics=(460, 460, 320, 240), depth_scale=0.001)


class SimulatedGesture(BaseModel, frozen=True):
    label: str
    start: float
    end: float


class SimulatedSource(FrameSource):
    """`seed` varies hand position, gesture speed and sensor noise. Without `gestures`, the hand is idle."""

    def __init__(
        self,
        gestures: Sequence[str] = GESTURES,
        *,
        seed: int = 0,
        camera: Camera = CAMERA,
        fps: float = 30.0,
        pause_s: float = 1.0,
    ) -> None:
        if unknown_labels := set(gestures) - set(GESTURES):
            raise InputError(f"Cannot simulate {', '.join(sorted(unknown_labels))}. Choose from {', '.join(GESTURES)}.")
        self._seed, self._camera, self._fps = seed, camera, fps
        rng = np.random.default_rng(seed)
        self._rest_position_m = np.array([-0.03, 0.08, 0.6]) + rng.uniform(-1, 1, 3) * (0.03, 0.01, 0.04)
        first_pose = GESTURE_KEYFRAMES[gestures[0]][0][1] if gestures else OPEN
        times_s, poses = [0.0, pause_s], [first_pose, first_pose]
        self.performed: list[SimulatedGesture] = []
        for label in gestures:
            duration_scale = rng.uniform(0.9, 1.1)
            (_, start_pose), *keyframes = GESTURE_KEYFRAMES[label]
            if start_pose != poses[-1]:
                # A fast transition to the start pose would itself be a gesture.
                transition_s = 3.0 if abs(start_pose.others - poses[-1].others) > 0.3 else 1.2
                times_s += [times_s[-1] + transition_s, times_s[-1] + transition_s + 0.5]
                poses += [start_pose, start_pose]
            start_s = times_s[-1]
            for duration_s, pose in keyframes:
                times_s.append(times_s[-1] + duration_scale * duration_s)
                poses.append(pose)
            self.performed.append(SimulatedGesture(label=label, start=start_s, end=times_s[-1]))
            times_s.append(times_s[-1] + pause_s)
            poses.append(poses[-1])
        self._times_s, self._poses = np.array(times_s), np.array(poses)

    def __len__(self) -> int:
        return int(self._times_s[-1] * self._fps)

    def __iter__(self) -> Iterator[DepthFrame]:
        neck_m = self._rest_position_m + np.array([0.2, -0.06, 0.33])
        shoulder_m = neck_m + np.array([-0.19, 0.07, 0])
        renderer = DepthRenderer(
            self._camera, build_torso(neck_m), wall_m=2.5, noise_m=0.003, rng=np.random.default_rng(self._seed)
        )
        for sequence in range(len(self)):
            time_s = sequence / self._fps
            tremor_m = 0.002 * np.sin(time_s * np.array([1.3, 1.9, 0.7]))
            capsules, wrist_m = build_hand(
                interpolate_pose(time_s, self._times_s, self._poses), self._rest_position_m + tremor_m
            )
            depth = renderer.capture(np.concatenate([capsules, build_arm(wrist_m, shoulder_m)]))
            yield DepthFrame(depth, self._camera, time_s, sequence)


def open_simulation(address: str, _: SourceOptions) -> SimulatedSource:
    if address:
        raise InputError(f"The source `simulated` takes no address; got {address!r}.")
    return SimulatedSource()
