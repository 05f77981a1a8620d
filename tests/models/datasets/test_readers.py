"""Each reader on a small synthetic directory in its dataset's layout, and on real data where that is available."""

import numpy as np
import pytest
from scipy.io import savemat

from handcue.models.datasets.msr_action3d import read_depth_clip
from handcue.models.datasets.ntu_incomplete import INCOMPLETE_SAMPLE_NAMES
from handcue.models.datasets.registry import DATASETS
from handcue.streaming import InputError
from handcue.streaming.tracking.point_sampling import crop_hand
from tests.support.data import require_real_data
from tests.support.recordings import write_images

NTU_CLIP = "1\n1\n7 0 0 0 0 0 0 0 0 2\n25\n" + "0.1 0.2 3 0 0 0 0 0 0 0 0 2\n" * 25


@pytest.mark.parametrize("name", DATASETS)
def test_empty_directory_is_refused_with_what_is_missing(name, tmp_path):
    with pytest.raises(InputError, match=r"missing|no file like"):
        DATASETS[name].read(tmp_path, "train", next(iter(DATASETS[name].entries)))


def test_msr_bin_and_mat_files_give_the_same_body(tmp_path):
    rows, columns = np.mgrid[:240, :320]
    is_body = (np.abs(columns - 160) < 28) & (np.abs(rows - 130) < 90)
    video = np.stack([is_body * (500 + index + (columns - 160) ** 2 // 40) for index in range(3)])
    np.r_[3, 320, 240, video.ravel()].astype("<i4").tofile(tmp_path / "clip.bin")
    savemat(tmp_path / "clip.mat", {"depth": video.transpose(1, 2, 0).astype(np.uint16)})
    bin_points_m, mat_points_m = (
        [frame.points_m for frame in read_depth_clip(tmp_path / name)] for name in ("clip.bin", "clip.mat")
    )
    np.testing.assert_array_equal(bin_points_m, mat_points_m)
    assert np.ptp(bin_points_m[2][:, 1]) == pytest.approx(1.65, abs=0.1)


@pytest.mark.parametrize("fold", ["subjects-1-5", "split-3-swapped"])
def test_real_msr_fold_has_the_usual_557_clips(fold):
    root = require_real_data("msr_action3d")
    splits = [
        DATASETS["msr_action3d"].read(root, split, "joints", fold).clips for split in ("train", "validation", "test")
    ]
    assert [len({clip.subject for clip in clips}) for clips in splits] == [4, 1, 5]
    assert sum(map(len, splits)) == 557


def test_real_msr_depth_lies_at_its_skeleton():
    root = require_real_data("msr_action3d")
    points_m = read_depth_clip(next(root.rglob("a01_s01_e01_sdepth.*")))[0].points_m
    joints_m = DATASETS["msr_action3d"].read(root, "train", "joints").clips[0].frames[0].joints_m
    assert points_m.mean(0)[[0, 2]] == pytest.approx(joints_m.mean(0)[[0, 2]], abs=0.1)


@pytest.fixture(scope="module")
def dhg_root(tmp_path_factory):
    """Gestures 1 and 12 of two subjects, in four frames at 0.5 to 0.8 m, of which the middle two are listed."""
    root = tmp_path_factory.mktemp("dhg")
    rows = [(gesture, 2, subject, 1, 1, 2) for gesture in (1, 12) for subject in (1, 2)]
    np.savetxt(root / "informations_troncage_sequences.txt", rows, "%d")
    for gesture, _, subject, *_ in rows:
        directory = root / f"gesture_{gesture}/finger_2/subject_{subject}/essai_1"
        images = [np.full((480, 640), 500 + 100 * index, np.uint16) for index in range(4)]
        write_images(directory, [f"depth_{index + 1}.png" for index in range(4)], images)
        np.savetxt(directory / "general_information.txt", [(0, 300, 220, 40, 40)] * 4)
        np.savetxt(directory / "skeleton_world.txt", [(0.3, -0.3, 0.5 + index / 10) * 22 for index in range(4)])
    return root


@pytest.mark.parametrize("kind", ["points", "joints"])
def test_dhg_fold_has_one_subjects_trimmed_clips(dhg_root, kind):
    clips = DATASETS["dhg"].read(dhg_root, "test", kind, "subject-2").clips
    assert [(clip.label, clip.subject) for clip in clips] == [("grab", 2), ("swipe_v", 2)]
    assert [frame.array[0, 2] for frame in clips[0].frames] == pytest.approx([0.6, 0.7])


@pytest.mark.parametrize(("name", "label"), [("dhg_fine", "grab"), ("dhg_coarse", "swipe_v")])
def test_dhg_subset_has_only_its_labels(dhg_root, name, label):
    assert [clip.label for clip in DATASETS[name].read(dhg_root, "test").clips] == [label]


@pytest.fixture
def ntu_root(tmp_path):
    for action in range(1, 61):
        for camera, subject in (1, 1), (2, 3):
            (tmp_path / f"S001C00{camera}P00{subject}R001A{action:03}.skeleton").write_text(NTU_CLIP)
    return tmp_path


@pytest.mark.parametrize(("fold", "subject"), [("cross-subject", 3), ("cross-view", 1)])
def test_ntu_folds(ntu_root, fold, subject):
    assert [clip.subject for clip in DATASETS["ntu"].read(ntu_root, "test", "joints", fold).clips] == [subject] * 60


@pytest.mark.parametrize(
    ("name", "text"),
    [("S001C002P006R001A008", NTU_CLIP), ("S001C002P006R002A001", "3\n0\n0\n0\n")],
    ids=["listed", "empty"],
)
def test_ntu_sample_with_a_missing_skeleton_is_left_out(ntu_root, name, text):
    (ntu_root / f"{name}.skeleton").write_text(text)
    assert len(DATASETS["ntu"].read(ntu_root, "test", "joints").clips) == 60


def test_ntu_has_302_incomplete_samples():
    assert len(INCOMPLETE_SAMPLE_NAMES) == 302


def test_mhad_tests_on_its_last_five_subjects(tmp_path):
    with pytest.raises(InputError, match=r"275 of 275 test recordings are missing: .*skl_s08_a01_r01\.bvh"):
        DATASETS["mhad"].read(tmp_path, "test", "joints")


def test_real_shrec21_right_moves_to_the_cameras_left():
    split = DATASETS["shrec21"].read(require_real_data("shrec21"), "validation", "joints")
    assert [sequence.subject % 5 for sequence in split.sequences] == [0] * 21
    right_clips = [clip.frames for clip in split.clips if clip.label == "right"]
    assert np.mean([frames[-1].joints_m[0, 0] < frames[0].joints_m[0, 0] for frames in right_clips]) > 0.7


def test_real_nvgesture_videos_give_points_of_a_hands_size():
    pytest.importorskip("cv2", reason="needs OpenCV, from the webcam extra")
    root = require_real_data("nvgesture")
    clips = [clip for split in ("train", "validation") for clip in DATASETS["nvgesture"].read(root, split).clips]
    assert [len(clip.frames) for clip in clips] == [80] * 13
    hands = [hand for clip in clips for frame in clip.frames[30:50] if (hand := crop_hand(frame.points_m))]
    assert len(hands) > 200
    assert 0.1 < np.median([np.ptp(hand.points_m, axis=0).max() for hand in hands]) < 0.28
