import pytest

from handcue.streaming import InputError, open_source
from tests.support.data import require_real_data
from tests.support.recordings import CAMERA_OPTIONS, DEPTH_MM, assert_depth_video


def write_exports(directory, delimiter=",", line_end="\r\n"):
    for index, depth in enumerate(DEPTH_MM):
        (directory / f"s{index}_Depth.raw").write_bytes(depth.tobytes())
        fields = {"Timestamp (ms)": index * 100 / 3, "Resolution x": 48, "Resolution y": 32}
        fields |= {"Fx": 40, "Fy": 41, "PPx": 24, "PPy": 16}
        lines = ["Frame Info: ", "Type,Depth", *(f"{name}{delimiter}{value}" for name, value in fields.items())]
        (directory / f"s{index}_Depth_metadata.csv").write_text(line_end.join(lines), newline="")
    return directory


@pytest.mark.parametrize(("delimiter", "line_end"), [(",", "\r\n"), (";", "\n"), (": ", "\n"), (",", "\r")])
def test_metadata_with_any_delimiter_and_line_end(tmp_path, delimiter, line_end):
    assert_depth_video(open_source(write_exports(tmp_path, delimiter, line_end), depth_scale=0.001))


def test_single_export_finds_its_metadata_and_needs_a_depth_scale(tmp_path):
    with pytest.raises(InputError, match="state its depth_scale"):
        open_source(write_exports(tmp_path) / "s0_Depth.raw")


@pytest.mark.parametrize("suffix", ["raw", "bin", "csv"])
def test_rs_convert_output_is_refused_with_the_remedy(tmp_path, suffix):
    (tmp_path / f"take_Depth_1700000000033.33325195312500.{suffix}").write_bytes(DEPTH_MM[0].tobytes())
    (tmp_path / "take_Depth_metadata_1700000000033.33325195312500.txt").write_text("Stream: Depth\nFrame Counter: 0\n")
    with pytest.raises(InputError, match=r"rs-convert.*original \.bag"):
        open_source(tmp_path, fps=30, **CAMERA_OPTIONS)


def test_real_export():
    (frame,) = open_source(require_real_data("viewer_export"), depth_scale=0.001)
    assert (frame.depth.shape, frame.time_s) == ((360, 640), pytest.approx(1687236348.02254, abs=1e-4))
    assert frame.camera.intrinsics == (317.913605, 317.913605, 319.277191, 181.780518)
