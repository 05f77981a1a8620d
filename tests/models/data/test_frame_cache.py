import numpy as np
import pytest

from handcue.models.data import frame_cache
from handcue.models.data.frame_cache import read_cached_frames
from handcue.streaming import PointsFrame


class CountingReader:
    call_count = 0

    def __call__(self, path):
        self.call_count += 1
        return [PointsFrame(np.full((count, 3), float(path.read_text())), count / 10) for count in (2, 0)]


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "recording").write_text("1")
    return path


def test_second_read_comes_from_cache(path):
    reader = CountingReader()
    first, second = (
        [(frame.points_m.tolist(), frame.time_s) for frame in read_cached_frames(path, "a", reader)] for _ in range(2)
    )
    assert (second, reader.call_count) == (first, 1)


@pytest.mark.parametrize("change", ["file", "key", "tracker"])
def test_change_invalidates_entry(path, change, monkeypatch):
    read_cached_frames(path, "a", reader := CountingReader())
    if change == "file":
        path.write_text("22")
    elif change == "tracker":
        monkeypatch.setattr(frame_cache, "TRACKING_VERSION", -1)
    read_cached_frames(path, "b" if change == "key" else "a", reader)
    assert reader.call_count == 2
