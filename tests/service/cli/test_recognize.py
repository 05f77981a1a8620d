import json

import pytest

from handcue.streaming import save_recording
from tests.support.frames import simulate_joint_swipe
from tests.support.messages import get_labels
from tests.support.processes import invoke_cli


def recognize_labels(*arguments):
    return get_labels(invoke_cli("recognize", *arguments, "--json").stdout.splitlines())


def test_gestures_are_printed_as_text(recording, labels):
    assert [line.split()[2] for line in invoke_cli("recognize", recording).stdout.splitlines()] == labels


def test_bundle_is_chosen_from_input(tmp_path):
    save_recording(path := tmp_path / "joints.npz", simulate_joint_swipe(-1))
    assert recognize_labels(path) == ["swipe_right"]


@pytest.mark.parametrize(
    ("options", "expected_labels"),
    [
        (["--labels", "swipe_up,grab"], ["swipe_up", "grab"]),
        (["--threshold", "0.99999", "--threshold", "grab=0.5"], ["grab"]),
        (["--wake", "shake"], []),
        (["--mirrored"], ["swipe_left", "swipe_up", "grab"]),
    ],
)
def test_options_change_gestures(recording, options, expected_labels):
    assert recognize_labels(recording, *options) == expected_labels


def test_recognition_options_are_read_from_environment(recording, monkeypatch):
    monkeypatch.setenv("HANDCUE_LABELS", "grab")
    assert recognize_labels(recording) == ["grab"]


def test_tilt_changes_reported_position(recording):
    level, tilted = (
        json.loads(invoke_cli("recognize", recording, "--json", "--tilt", tilt).stdout.splitlines()[0])["position_m"]
        for tilt in (0, 10)
    )
    assert tilted[1] - level[1] == pytest.approx(0.17 * level[2], abs=0.02)


def test_poses_and_hands_are_printed_on_request(recording):
    output = invoke_cli("recognize", recording, "--poses", "--hands").stdout
    assert all(text in output for text in (" s  pose ", " s  pointer down at ", " s  hand 1 at "))


def test_recording_without_hand_in_range_is_explained(recording):
    result = invoke_cli("recognize", recording, "--range-m", "0.1,0.2")
    assert "No hand was detected between 0.1 and 0.2 m" in result.stderr


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [(["--max-hands", 0], "max_hands"), (["--threshold", "wink=0.5"], "wink"), (["--fps", "fast"], "fps")],
)
def test_invalid_option_gives_one_line_that_names_it(recording, options, expected_text):
    result = invoke_cli("recognize", recording, *options)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert expected_text in line


def test_missing_file_gives_one_line_that_names_it():
    result = invoke_cli("recognize", "missing.npz")
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, line.startswith("handcue: "), "missing.npz" in line) == (1, True, True)
