import errno

import pytest

from handcue.streaming import InputError, open_source
from handcue.streaming.formats import recorder
from handcue.streaming.formats.frame_log import get_partial_path, write_frames


def test_completed_recording_replaces_the_partial_file(tmp_path, frames):
    assert recorder.record(frames[:3], path := tmp_path / "clip.npz")
    assert (list(tmp_path.iterdir()), len(list(open_source(path)))) == ([path], 3)


def test_source_without_frames_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="no frames"):
        recorder.record([], tmp_path / "clip.npz")
    assert not list(tmp_path.iterdir())


def test_partial_file_survives_a_failed_conversion_over_an_older_recording(tmp_path, frames, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "clip.npz").write_bytes(b"older")
    monkeypatch.setattr(recorder, "save_recording", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        recorder.record(frames[:3], path)
    assert len(list(open_source(get_partial_path(path)))) == 3


@pytest.fixture
def truncated_recording(tmp_path, frames):
    with get_partial_path(tmp_path / "clip.npz").open("wb") as stream:
        write_frames(stream, frames[:4])
        stream.truncate(stream.tell() - 100)
    return tmp_path / "clip.npz"


def test_truncated_partial_file_opens_under_the_final_name(truncated_recording, frames):
    assert [frame.time_s for frame in open_source(truncated_recording)] == [frame.time_s for frame in frames[:3]]


def test_options_apply_to_a_partial_file(truncated_recording):
    frames = list(open_source(truncated_recording, mirrored=True, fps=10))
    assert (frames[0].camera.mirrored, frames[2].time_s) == (True, 0.2)
