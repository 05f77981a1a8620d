import shutil

import numpy as np
import pytest

from handcue.streaming import InputError, JointsFrame, PointsFrame, Recognizer
from handcue.streaming.inference.bundle import Bundle, DecoderSettings, select_default_model
from handcue.streaming.protocol.codec import create_hello
from tests.support.frames import simulate_joint_swipe


@pytest.fixture
def bundle_directory(tmp_path):
    return shutil.copytree(Bundle.open("pss").directory, tmp_path / "custom")


@pytest.mark.parametrize(
    ("file_name", "text", "expected_cause"),
    [("manifest.json", '{"format_version": 2}', "newer handcue: format_version"), ("step.onnx", "junk", r"step\.onnx")],
)
def test_damaged_file_is_named(bundle_directory, file_name, text, expected_cause):
    (bundle_directory / file_name).write_text(text)
    with pytest.raises(InputError, match=expected_cause):
        Recognizer.load(bundle_directory)


def test_unknown_name_lists_the_shipped_bundles():
    with pytest.raises(InputError, match=r"default, .*pss"):
        Recognizer.load("defualt")


def test_label_thresholds_are_stored(bundle_directory):
    Bundle.open(bundle_directory).update_manifest(decoder=DecoderSettings(label_thresholds={"tap": 0.8}))
    assert Bundle.open(bundle_directory).manifest.decoder.label_thresholds == {"tap": 0.8}


def test_default_model_depends_on_the_input():
    frames = PointsFrame(np.ones((9, 3)), 0), simulate_joint_swipe(1)[0], JointsFrame.from_mediapipe(None, (64, 48), 0)
    for sources in frames, map(create_hello, frames):
        assert list(map(select_default_model, sources)) == ["default", "skeleton", "landmarks"]
