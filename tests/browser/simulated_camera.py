"""A live depth publisher whose simulated person a test controls."""

import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from handcue.streaming import DepthFrame
from handcue.streaming.protocol.codec import create_hello, encode_frame
from handcue.streaming.simulation.body_model import HandPose, build_arm, build_hand, build_torso
from handcue.streaming.simulation.depth_renderer import DepthRenderer
from handcue.streaming.simulation.gesture_keyframes import GESTURE_KEYFRAMES
from tests.support.frames import SMALL_CAMERA
from tests.support.processes import wait_until

FPS = 15
OPEN_FINGERS = {"pointer": 0.05, "others": 0.05, "thumb": 0, "spread": 0.7}
CLOSED_FINGERS = {"pointer": 0.95, "others": 0.95, "thumb": 0.9, "spread": 0}


class SimulatedPerson:
    """The right hand follows `move_hand`. `hand_count` is 0, 1, or 2 for a raised left hand too."""

    def __init__(self, hand_count=1, distance_m=0.6):
        self.hand_count, self.pose = hand_count, HandPose()
        self._queued_poses = deque()
        self._home_m = np.array([-0.1, 0.08, distance_m])
        self._neck_m = self._home_m + np.array([0.2, -0.06, 0.38])
        torso, rng = build_torso(self._neck_m), np.random.default_rng(0)
        self._renderer = DepthRenderer(SMALL_CAMERA, torso, wall_m=distance_m + 2, noise_m=0.003, rng=rng)

    def move_hand(self, duration_s, **pose_fields):
        """Ease to a pose with these `HandPose` fields changed, and return when it has been rendered."""
        start, end = np.array(self.pose), np.array(self.pose._replace(**pose_fields))
        fractions = np.linspace(0, 1, round(duration_s * FPS) + 1)[1:]
        self._queued_poses.extend(HandPose(*start + t * t * (3 - 2 * t) * (end - start)) for t in fractions)
        wait_until(lambda: not self._queued_poses)

    def perform_gesture(self, label):
        for duration_s, pose in GESTURE_KEYFRAMES[label]:
            self.move_hand(duration_s or 0.7, **pose._asdict())

    def render_frame(self, sequence):
        if self._queued_poses:
            self.pose = self._queued_poses[0]
            self._queued_poses.popleft()
        capsules = [np.empty((0, 8))]
        for pose, offset_m in [(self.pose, 0), (HandPose(), 0.38)][: self.hand_count]:
            hand, wrist_m = build_hand(pose, self._home_m + np.array([offset_m, 0, 0]))
            capsules += [hand, build_arm(wrist_m, self._neck_m + np.array([offset_m - 0.19, 0.07, 0]))]
        return DepthFrame(self._renderer.capture(np.concatenate(capsules)), SMALL_CAMERA, sequence / FPS, sequence)


@contextmanager
def publish_frames(server, stream, render_frame, **hello_fields):
    """Publish `render_frame(sequence)` at FPS in a thread. On exit, disconnect as a failed camera would."""
    url = f"{server.url.replace('http', 'ws')}/v1/streams/{stream}/publish"
    stop = threading.Event()

    def send_frames():
        with suppress(ConnectionClosed):
            for sequence in count(1):
                start_s = time.monotonic()
                socket.send(encode_frame(render_frame(sequence)))
                if stop.wait(start_s + 1 / FPS - time.monotonic()):
                    return

    with connect(url, max_queue=None) as socket:
        socket.send(create_hello(render_frame(0), lossless=True, **hello_fields).model_dump_json(exclude_unset=True))
        assert '"ready"' in socket.recv(20)
        thread = threading.Thread(target=send_frames)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextmanager
def publish_person(server, stream, **options):
    """Yield a `SimulatedPerson(**options)` whose frames are published."""
    person = SimulatedPerson(**options)
    with publish_frames(server, stream, person.render_frame):
        yield person
