import tracemalloc

import numpy as np
import pytest

from handcue.streaming import LAYOUTS, InputError, JointsFrame, PointsFrame, open_source, save_recording
from handcue.streaming.core.landmarks import deproject_landmarks
from handcue.streaming.formats.recorder import record
from tests.support.recordings import CAMERA_OPTIONS, DEPTH_MM, TIMES_S, assert_depth_video

RNG = np.random.default_rng(0)
LANDMARKS = RNG.normal((0.6, 0.5, 0), 0.05, (12, 21, 3)).astype(np.float32)
JOINTS_M = RNG.normal((0, 0, 0.5), 0.05, (3, 21, 3))
LANDMARK_ARRAYS = {"depth": None, "landmarks": LANDMARKS, "image_size": (640, 480)}


def write_npz(directory, **changes):
    """Write the depth video with `changes`, in which None removes an array."""
    arrays = {"depth": DEPTH_MM, "timestamps": TIMES_S, **CAMERA_OPTIONS} | changes
    np.savez(directory / "clip.npz", **{name: array for name, array in arrays.items() if array is not None})
    return directory / "clip.npz"


def test_saved_depth_reads_back_unchanged(recording, frames):
    for frame, expected in zip(open_source(recording), frames, strict=True):
        assert (frame.camera, frame.time_s, frame.sequence) == (expected.camera, expected.time_s, expected.sequence)
        assert np.array_equal(frame.depth, expected.depth)


def test_saved_depth_is_a_version_1_file_that_numpy_opens(recording, frames):
    with np.load(recording) as arrays:
        assert (arrays["format_version"], arrays["depth"].shape) == (1, (len(frames), 240, 320))


def test_memory_does_not_grow_with_the_frame_count(recording, frames):
    tracemalloc.start()
    frame_count = sum(1 for _ in open_source(recording))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < frame_count * frames[0].depth.nbytes / 10


@pytest.mark.parametrize("suffix", [".npz", ".npz.part"])
@pytest.mark.parametrize(
    "frames",
    [
        [
            JointsFrame.from_hands(JOINTS_M[:count], index / 30, index, LAYOUTS["mediapipe21"])
            for index, count in enumerate((1, 0, 3, 2))
        ],
        [
            JointsFrame.from_mediapipe(LANDMARKS[:count], (640, 480), index / 30, index)
            for index, count in enumerate((0, 1, 2))
        ],
        [JointsFrame.from_mediapipe(LANDMARKS[index], (640, 480), index / 30, index) for index in range(3)],
        [
            PointsFrame.from_hands(hands_m, index / 30, index)
            for index, hands_m in enumerate([[], JOINTS_M[:1], [JOINTS_M[0, :9], JOINTS_M[1]]])
        ],
    ],
    ids=["joints of several hands", "landmarks of several hands", "landmarks", "clouds of several sizes"],
)
def test_hands_round_trip(tmp_path, frames, suffix):
    def yield_frames():
        yield from frames
        if suffix == ".npz.part":
            raise ConnectionError

    try:
        record(yield_frames(), tmp_path / "clip.npz")
    except ConnectionError:
        assert not (tmp_path / "clip.npz").exists()
    for frame, expected in zip(open_source(tmp_path / f"clip{suffix}"), frames, strict=True):
        np.testing.assert_equal(frame.hands_m, expected.hands_m)
        for name in "time_s", "sequence", "layout", "image_size":
            assert getattr(frame, name, None) == getattr(expected, name, None)


def test_frames_of_different_layouts_are_not_saved(tmp_path):
    frames = [
        JointsFrame(JOINTS_M[0, :20], 0, 0, LAYOUTS["leap20"]),
        JointsFrame(JOINTS_M[0, :20], 1, 1, LAYOUTS["msr20"]),
    ]
    with pytest.raises(InputError, match="Frame 1 differs"):
        save_recording(tmp_path / "clip.npz", frames)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"depth": np.asfortranarray(DEPTH_MM)},
        {"depth": DEPTH_MM.astype(">u2")},
        {"depth": DEPTH_MM.astype(np.int64)},
        {"depth": DEPTH_MM.astype(np.float32)},
        {"depth": DEPTH_MM[..., None]},
        {"depth": DEPTH_MM / 1000, "depth_scale": 1},
        {"depth": None, "Depth": DEPTH_MM},
        {"intrinsics": [[40, 0, 24], [0, 41, 16], [0, 0, 1]], "depth_scale": [0.001], "mirrored": 0},
        {"timestamps": TIMES_S[:, None], "notes": np.array([{}], dtype=object), "background": DEPTH_MM[0]},
    ],
)
def test_array_types_and_spellings_give_the_same_video(tmp_path, changes):
    assert_depth_video(open_source(write_npz(tmp_path, **changes)))


def test_options_supply_and_replace_metadata(tmp_path):
    path = write_npz(tmp_path, timestamps=None, intrinsics=None, depth_scale=1)
    assert_depth_video(open_source(path, fps=30, **CAMERA_OPTIONS))


@pytest.mark.parametrize(
    ("stored", "options", "expected_m"),
    [
        ({"mirrored": True}, {}, (-0.1, 0.2, 0.5)),
        ({"mirrored": True}, {"mirrored": False}, (0.1, 0.2, 0.5)),
        ({"points": np.tile((100, 200, 500), (12, 20, 1))}, {"unit": "mm"}, (0.1, 0.2, 0.5)),
    ],
)
def test_points_are_converted_to_unmirrored_metres(tmp_path, stored, options, expected_m):
    path = write_npz(tmp_path, **{"depth": None, "points": np.tile((0.1, 0.2, 0.5), (12, 20, 1))} | stored)
    assert next(iter(open_source(path, **options))).points_m[0] == pytest.approx(expected_m)


@pytest.mark.parametrize("mirrored", [False, True])
def test_landmarks_are_deprojected(tmp_path, mirrored):
    landmarks = np.where(np.arange(12)[:, None, None] < 2, np.nan, LANDMARKS)
    path = write_npz(tmp_path, **LANDMARK_ARRAYS | {"landmarks": landmarks, "world_landmarks": LANDMARKS * 0})
    frames = list(open_source(path, mirrored=mirrored))
    expected_m = deproject_landmarks(landmarks, (640, 480)) * (-1 if mirrored else 1, 1, 1)
    np.testing.assert_allclose([frame.joints_m for frame in frames], expected_m, atol=1e-6)
    assert (frames[0].layout.name, frames[0].image_size, frames[3].time_s) == ("mediapipe21", (640, 480), 0.1)


def test_image_size_option_marks_joints_as_landmarks(tmp_path):
    frames = list(open_source(write_npz(tmp_path, depth=None, joints=LANDMARKS), image_size="640,480"))
    np.testing.assert_allclose(frames[0].joints_m, deproject_landmarks(LANDMARKS[0], (640, 480)), atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"depth": None}, "no `depth`, `points`, `joints` or `landmarks`"),
        ({"depth": DEPTH_MM[0]}, r"should be \(T, H, W\)"),
        ({"depth": DEPTH_MM.astype(np.uint8)}, "8 bits"),
        ({"depth": np.array([{}], dtype=object)}, "not numbers"),
        ({"intrinsics": None}, "--intrinsics"),
        ({"intrinsics": (0.9, 0.9, 0.5, 0.5)}, "in pixels"),
        ({"depth_scale": 1}, "depth_scale"),
        ({"depth": DEPTH_MM * 60}, "--depth-scale"),
        ({"distortion": np.ones(5)}, "distortion_model"),
        ({"timestamps": None}, "--fps"),
        ({"timestamps": np.arange(12) * 33}, "33 apart.*--fps"),
        ({"timestamps": np.zeros(12)}, "mostly repeats.*--fps"),
        ({"timestamps": np.float32(TIMES_S + 1.7e9)}, "float32 is too coarse"),
        ({"timestamps": TIMES_S[:5]}, "5 `timestamps` for 12"),
        ({"format_version": 3}, "Upgrade handcue"),
        ({"depth": None, "points": np.full((12, 20, 3), 500.0)}, "metres"),
        ({"depth": None, "world_landmarks": LANDMARKS}, "world landmarks.*`landmarks`"),
        (LANDMARK_ARRAYS | {"landmarks": (LANDMARKS - (0.6, 0.5, 0)) / 2}, "world landmarks"),
        (LANDMARK_ARRAYS | {"landmarks": LANDMARKS * 640}, "not normalized"),
        (LANDMARK_ARRAYS | {"landmarks": LANDMARKS[..., :2]}, r"\(T, 21, 3\)"),
        (LANDMARK_ARRAYS | {"image_size": None}, "--image-size"),
    ],
)
def test_error_names_the_file_and_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=rf"clip\.npz.*{cause}"):
        list(open_source(write_npz(tmp_path, **changes)))
