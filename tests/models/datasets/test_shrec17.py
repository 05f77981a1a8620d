import shutil

import numpy as np
import pytest

from handcue.models.datasets.shrec17 import SHREC17, read_clip_list, read_raw_clip
from handcue.models.evaluation.clips import create_streaming_classifier, score_clips
from handcue.streaming import InputError, Recognizer
from tests.support.data import require_real_data
from tests.support.recordings import write_images


def test_splits_share_no_subject(toy_shrec):
    subjects = [
        {clip.subject for clip in SHREC17.read(toy_shrec, split).clips} for split in ("train", "validation", "test")
    ]
    assert subjects == [{2, 3}, {19}, {1}]


def test_key_frames_get_their_raw_times(toy_shrec):
    frames = SHREC17.read(toy_shrec, "test").clips[0].frames
    assert [frame.time_s * 30 for frame in frames[:4]] == pytest.approx([0, 1, 3, 4])


def test_swipe_right_moves_to_the_cameras_left(toy_shrec):
    clip = SHREC17.read(toy_shrec, "test").clips[0]
    assert (clip.label, clip.variant) == ("swipe_right", "whole_hand")
    assert clip.frames[-1].points_m.mean(0) == pytest.approx([-150 * 0.5 / 463.889, 0, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("directory_name", "root_name"),
    [
        ("SHREC2017", "."),
        ("HandGestureDataset_SHREC2017", "."),
        ("HandGestureDataset_SHREC2017", "HandGestureDataset_SHREC2017"),
        ("HandGestureDataset_SHREC2017/HandGestureDataset_SHREC2017", "."),
    ],
)
def test_original_layout_is_read_from_its_hand_boxes(tmp_path, directory_name, root_name):
    depth = np.full((480, 640), 900, np.uint16)
    depth[220:260, 300:340] = 500
    clip_directory = tmp_path / directory_name / "gesture_2/finger_1/subject_1/essai_1"
    write_images(clip_directory, ["0_depth.png", "1_depth.png"], [depth, depth])
    (clip_directory / "general_informations.txt").write_text("0 300 220 40 40\n" * 2)
    (tmp_path / directory_name / "test_gestures.txt").write_text("2 1 1 1 2 3 2\n")
    (clip,) = SHREC17.read(tmp_path / root_name, "test").clips
    assert (clip.label, len(clip.frames)) == ("tap", 2)
    assert clip.frames[1].points_m[:, 2] == pytest.approx(np.full(512, 0.5))


def test_missing_clip_is_named(toy_shrec, tmp_path):
    shutil.copytree(toy_shrec / "SHREC2017", tmp_path / "SHREC2017")
    with pytest.raises(InputError, match=r"essai_1.pts_label\.npy"):
        SHREC17.read(tmp_path, "test")


def test_clip_list_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "list.txt").write_text("Test set;;;;;;\ngesture;finger;a;b;c;d;e\n2;1;1;1;2;3;40,0\n")
    assert read_clip_list(tmp_path / "list.txt", 7) == [[2, 1, 1, 1, 2, 3, 40]]


def test_damaged_first_row_of_a_clip_list_is_not_taken_for_a_title(tmp_path):
    (tmp_path / "list.txt").write_text("x 1 1 1 2 3 40\n2 1 1 2 2 3 40\n")
    with pytest.raises(InputError, match="line 1"):
        read_clip_list(tmp_path / "list.txt", 7)


def test_real_raw_clips_are_recognized_as_grab(recognizer):
    directories = sorted(require_real_data("shrec17_raw").glob("gesture_1/*/*/*"))
    assert [recognizer.recognize(read_raw_clip(directory)).clip.label for directory in directories] == ["grab", "grab"]


@pytest.mark.parametrize("name", ["default", "pss", "skeleton"])
def test_shipped_bundle_scores_what_its_manifest_states(name):
    recognizer = Recognizer.load(name)
    clips = SHREC17.read(require_real_data("shrec17"), "test", recognizer.info.kind).clips
    score = score_clips(create_streaming_classifier(recognizer), clips)
    # Another processor may round a near tie the other way.
    assert dict(score) == pytest.approx(dict(recognizer.manifest.scores["test"]), abs=0.003)
