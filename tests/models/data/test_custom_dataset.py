from dataclasses import replace

import numpy as np
import pytest

from handcue.models.data.custom_dataset import collect_samples
from handcue.models.data.validation_split import split_dataset
from handcue.streaming import InputError, JointsFrame
from tests.support.frames import simulate_joint_swipe
from tests.support.takes import load_takes, save_swipes, save_take

INTERVALS = [("left" if index % 2 == 0 else "right", 3.5 * index + 0.75, 3.5 * index + 2.25) for index in range(6)]


def remove_hand(frames):
    return [replace(frame, joints_m=frame.joints_m * np.nan) for frame in frames]


def list_frames(split):
    return {frame for sample in split.clips + split.sequences for frame in sample.frames}


def write_table(root, file_name="long one.npz", intervals=INTERVALS):
    rows = "".join(f"{file_name},{label},{start_s},{end_s}\n" for label, start_s, end_s in intervals)
    (root / "labels.csv").write_text(f"file,label,start,end\n{rows}")


@pytest.fixture
def long_recording(tmp_path):
    frames = [frame for direction in (1, -1) * 3 for frame in simulate_joint_swipe(direction)]
    save_take(
        tmp_path, "long one.npz", [replace(frame, time_s=1000 + index / 30) for index, frame in enumerate(frames)]
    )
    return tmp_path


def test_labels_and_subjects_come_from_paths(tmp_path):
    for name in "Wave/ann--1.npz", "Wave/Ann/2.npz", "挥手/bo/1.npz", "None/ann--1.npz":
        save_take(tmp_path, name, simulate_joint_swipe(1))
    (tmp_path / "Wave/Thumbs.db").write_text("not a recording")
    dataset = load_takes(tmp_path)
    assert (dataset.label_schema.labels, dataset.subject_names) == (("Wave", "挥手"), ("ann", "bo"))
    assert [(recording.subject, len(recording.clips)) for recording in dataset.recordings] == [
        (0, 0),
        (0, 1),
        (0, 1),
        (1, 1),
    ]


def test_take_is_trimmed_to_its_motion(tmp_path):
    save_take(tmp_path, "wave/1.npz", simulate_joint_swipe(1))
    first, *_, last = load_takes(tmp_path).recordings[0].clips[0].frames
    assert (first.time_s, last.time_s) == pytest.approx((0.8, 2.2), abs=0.2)


def test_take_uses_the_hand_that_moves(tmp_path):
    hands = zip(simulate_joint_swipe(0), simulate_joint_swipe(1), strict=True)
    frames = [
        JointsFrame.from_hands(
            np.stack([still.joints_m - (0.4, 0, 0.1), moving.joints_m]), still.time_s, 0, still.layout
        )
        for still, moving in hands
    ]
    save_take(tmp_path, "wave/1.npz", frames)
    (clip,) = load_takes(tmp_path).recordings[0].clips
    assert np.ptp([frame.joints_m[0, 0] for frame in clip.frames]) == pytest.approx(0.2, abs=0.01)


def test_take_without_hand_is_skipped_and_named(tmp_path):
    save_take(tmp_path, "wave/1.npz", simulate_joint_swipe(1))
    save_take(tmp_path, "wave/empty.npz", remove_hand(simulate_joint_swipe(1)))
    (reason,) = load_takes(tmp_path).skip_reasons
    assert "empty.npz shows no hand" in reason


def test_tracking_gap_splits_a_sequence(tmp_path):
    frames = simulate_joint_swipe(0)
    save_take(tmp_path, "none/1.npz", frames[:40] + remove_hand(frames[40:70]) + frames[70:])
    assert [len(sequence.frames) for sequence in load_takes(tmp_path).recordings[0].sequences] == [40, 35]


def test_table_times_count_from_first_frame(long_recording):
    write_table(long_recording)
    (sequence,) = collect_samples(load_takes(long_recording).recordings).sequences
    assert [(one.label, one.start_s, one.end_s) for one in sequence.annotations] == INTERVALS
    assert sequence.frames[0].time_s == 0


def test_table_excludes_only_its_own_file_from_a_label_directory(tmp_path):
    save_swipes(tmp_path, ["ann"], 2)
    write_table(tmp_path, "left/ann--0.npz", [("other", 0.75, 2.25)])
    clips = collect_samples(load_takes(tmp_path).recordings).clips
    assert sorted(clip.label for clip in clips) == ["left", "other", "right", "right"]


def test_table_with_missing_recording_is_an_error(long_recording):
    write_table(long_recording, "gone.npz")
    with pytest.raises(InputError, match=r"gone\.npz"):
        load_takes(long_recording / "labels.csv")


def test_too_few_takes_are_reported_by_file(tmp_path):
    save_take(tmp_path, "wave/only.npz", simulate_joint_swipe(1))
    with pytest.raises(InputError, match=r"Too few takes(?s:.*)'wave' has 1: .*only\.npz"):
        split_dataset(load_takes(tmp_path))


def test_split_holds_out_whole_subject_with_uncut_takes(tmp_path):
    save_swipes(tmp_path, ["ann", "bo"], 2)
    split = split_dataset(load_takes(tmp_path))
    assert split.validation_subjects == ("bo",)
    assert [clip.subject for clip in split.train.clips + split.validation.clips] == [0] * 4 + [1] * 4
    assert [len(sequence.frames) for sequence in split.validation.sequences] == [105] * 4


def test_split_validates_every_label_when_subjects_have_different_labels(tmp_path):
    save_swipes(tmp_path, ["ann"], 3)
    save_take(tmp_path, "left/bo--1.npz", simulate_joint_swipe(1))
    assert {clip.label for clip in split_dataset(load_takes(tmp_path)).validation.clips} == {"left", "right"}


def test_split_of_long_recording_shares_no_frame(long_recording):
    write_table(long_recording)
    split = split_dataset(load_takes(long_recording))
    assert (len(split.train.clips), len(split.validation.clips)) == (4, 2)
    assert list_frames(split.train).isdisjoint(list_frames(split.validation))


def test_split_holds_out_last_third_of_non_gesture_recording(tmp_path):
    save_take(tmp_path, "none/1.npz", simulate_joint_swipe(0))
    split = split_dataset(load_takes(tmp_path))
    assert [len(sequence.frames) for sequence in split.train.sequences + split.validation.sequences] == [70, 35]
