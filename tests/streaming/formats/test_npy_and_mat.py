import numpy as np
import pytest
from scipy.io import savemat

from handcue.streaming import InputError, open_source
from tests.support.recordings import CAMERA_OPTIONS, DEPTH_MM, INTRINSICS, assert_depth_video


def test_float_npy_is_in_metres(tmp_path):
    np.save(tmp_path / "clip.npy", DEPTH_MM / 1000)
    assert_depth_video(open_source(tmp_path / "clip.npy", fps=30, intrinsics=INTRINSICS))


def test_npy_of_joints_is_refused_with_the_remedy(tmp_path):
    np.save(tmp_path / "clip.npy", np.ones((40, 21, 3)))
    with pytest.raises(InputError, match=r"numpy\.savez"):
        open_source(tmp_path / "clip.npy", fps=30)


@pytest.fixture
def mat_path(tmp_path):
    video = DEPTH_MM.transpose(1, 2, 0)
    savemat(tmp_path / "clip.MAT", {"video": video.astype(float), "mask": video > 0, "subject": 3}, appendmat=False)
    return tmp_path / "clip.MAT"


def test_mat_reads_its_one_numeric_video(mat_path):
    assert_depth_video(open_source(mat_path, fps=30, **CAMERA_OPTIONS))


def test_float_millimetres_without_a_scale_are_refused(mat_path):
    with pytest.raises(InputError, match="--depth-scale"):
        open_source(mat_path, fps=30, intrinsics=INTRINSICS)


def test_mat_version_7_3_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "clip.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM" + bytes(400))
    with pytest.raises(InputError, match="-v7"):
        open_source(tmp_path / "clip.mat")
