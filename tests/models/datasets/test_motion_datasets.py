import numpy as np
import pytest

from handcue.models.data.samples import UNSCORED
from handcue.models.datasets.ipn_hand import IPN_HAND
from handcue.models.datasets.registry import DATASETS
from handcue.streaming import InputError
from tests.support.data import require_real_data


@pytest.fixture
def ipn_root(tmp_path):
    """Five subjects, who each point, throw to the left and double-click."""
    (tmp_path / "train").mkdir()
    rows = ["file,label,start,end,subject"]
    for subject in "abcde":
        landmarks = np.random.default_rng(0).uniform(0.4, 0.6, (90, 21, 3))
        np.savez(
            tmp_path / f"train/{subject}.npz", landmarks=landmarks, image_size=(640, 480), timestamps=np.arange(90) / 30
        )
        for index, label in enumerate(("point_one_finger", "throw_left", "double_click_one_finger")):
            rows.append(f"{subject}.npz,{label},{index},{index + 1},{subject}")
    (tmp_path / "train/labels.csv").write_text("\n".join(rows))
    return tmp_path


def test_ipn_hand_holds_out_every_fifth_subject(ipn_root):
    subjects = [
        [one.subject for one in IPN_HAND.read(ipn_root, split, "joints").sequences] for split in ("train", "validation")
    ]
    assert subjects == [[1, 2, 3, 4], [5]]


def test_built_in_labels_drop_pointing_and_leave_double_clicks_unscored(ipn_root):
    split = IPN_HAND.read_with_built_in_labels(ipn_root, "validation")
    assert [annotation.label for annotation in split.sequences[0].annotations] == ["swipe_left", UNSCORED]
    assert [clip.label for clip in split.clips] == ["swipe_left"]


def test_ipn_hand_rejects_unknown_label(ipn_root):
    table_path = ipn_root / "train/labels.csv"
    table_path.write_text(table_path.read_text().replace("throw_left", "wave"))
    with pytest.raises(InputError, match="unknown label 'wave'"):
        IPN_HAND.read(ipn_root, "train", "joints")


@pytest.mark.parametrize("name", ["shrec21", "ipn_hand"])
def test_real_swipes_point_in_direction_of_their_label(name):
    clips = DATASETS[name].read_with_built_in_labels(require_real_data(name), "validation").clips
    x_offsets_m = {"swipe_left": [], "swipe_right": []}
    for clip in (clip for clip in clips if clip.label in x_offsets_m):
        # The x of the middle fingertip, from its start to its furthest point.
        x_m = np.array([frame.joints_m[-9, 0] for frame in clip.frames])
        if len(x_m := x_m[np.isfinite(x_m)]):
            x_offsets_m[clip.label].append(x_m[np.abs(x_m - x_m[0]).argmax()] - x_m[0])
    # The performer faces the camera, so their left is +x.
    assert np.median(x_offsets_m["swipe_left"]) > 0.03 > -0.03 > np.median(x_offsets_m["swipe_right"])
