import shutil

import numpy as np
import pytest

from handcue.streaming import InputError, open_source
from tests.support.recordings import CAMERA_OPTIONS, DEPTH_MM, INTRINSICS, TIMES_S, assert_depth_video, write_images

NUMBERED_NAMES = [f"{index}_depth.png" for index in range(12)]
COLOUR_IMAGES = np.zeros((12, 32, 48, 3), np.uint8)
FRAME_NUMBERS_WITH_GAPS = np.array([0, 1, 2, 6, 7, 11, 12, 13, 14, 15, 16, 17])
UNIX_TIMES_NS = [1_790_000_000_921_500_000 + round(time_s * 1e9) for time_s in TIMES_S]


@pytest.fixture
def directory(tmp_path):
    return write_images(tmp_path / "frames", NUMBERED_NAMES)


def test_other_files_beside_the_series_are_ignored(directory):
    (directory / "7_depth.png").rename(directory / "7_Depth.PNG")
    (directory / "notes.txt").write_text("hello")
    (directory / "__MACOSX").mkdir()
    (directory / "__MACOSX/._0_depth.png").write_bytes(b"junk")
    write_images(directory, [f"{index}_color.png" for index in range(12)], COLOUR_IMAGES)
    write_images(directory, [f"{index}_ir.png" for index in range(12)], DEPTH_MM[::-1])
    assert_depth_video(open_source(directory, fps=30, **CAMERA_OPTIONS))


@pytest.mark.parametrize(
    ("suffix", "images", "depth_scale"),
    [
        ("tiff", DEPTH_MM, 0.001),
        ("tiff", np.float32(DEPTH_MM / 1000), None),
        ("npy", DEPTH_MM, 0.001),
        ("npy", DEPTH_MM[..., None] / 1000, None),
    ],
)
def test_frame_files_beside_colour_images(tmp_path, suffix, images, depth_scale):
    write_images(tmp_path, [f"{index}.{suffix}" for index in range(12)], images)
    write_images(tmp_path, [f"color_{index}.png" for index in range(12)], COLOUR_IMAGES)
    assert_depth_video(open_source(tmp_path, fps=30, intrinsics=INTRINSICS, depth_scale=depth_scale))


@pytest.mark.parametrize(
    "format_time",
    [
        lambda time_ns: "{}.{}".format(*divmod(time_ns, 10**9)),
        lambda time_ns: "{}.{}".format(*divmod(time_ns // 1000, 10**6)),
        lambda time_ns: "{}.{:09}".format(*divmod(time_ns, 10**9)),
        lambda time_ns: repr(round(time_ns / 1e9, 6)),
        str,
        lambda time_ns: str(time_ns // 1000),
    ],
    ids=["unpadded nanoseconds", "unpadded microseconds", "padded", "float", "nanoseconds", "microseconds"],
)
def test_unix_times_in_names_give_order_and_timestamps(tmp_path, format_time):
    write_images(tmp_path, [f"d435_{format_time(time_ns)}.png" for time_ns in UNIX_TIMES_NS])
    assert_depth_video(open_source(tmp_path, **CAMERA_OPTIONS))


def test_decimal_names_of_different_lengths_sort_as_decimals(tmp_path):
    write_images(tmp_path, [f"{round(0.1 + index * 0.025, 3)}.png" for index in range(12)])
    assert_depth_video(open_source(tmp_path, fps=30, **CAMERA_OPTIONS))


def test_gaps_in_frame_numbers_are_dropped_frames(tmp_path):
    write_images(tmp_path, [f"{number + 5}.png" for number in FRAME_NUMBERS_WITH_GAPS])
    assert_depth_video(open_source(tmp_path, fps=30, **CAMERA_OPTIONS), FRAME_NUMBERS_WITH_GAPS / 30)


@pytest.fixture
def tum_directory(tmp_path):
    names = [f"depth/{letter}.png" for letter in "lkjihgfedcba"]
    lines = (f"{number / 30:.6f} {name}\n" for number, name in zip(FRAME_NUMBERS_WITH_GAPS, names, strict=True))
    (tmp_path / "depth.txt").write_text("# depth maps\n# file: 'a, b.bag'\n# timestamp filename\n" + "".join(lines))
    return write_images(tmp_path, names)


def test_tum_frame_list_gives_order_and_timestamps(tum_directory):
    assert_depth_video(open_source(tum_directory, **CAMERA_OPTIONS), FRAME_NUMBERS_WITH_GAPS / 30)


def test_missing_listed_frame_is_named(tum_directory):
    (tum_directory / "depth/k.png").unlink()
    with pytest.raises(InputError, match=r"line 5 of depth\.txt names depth/k\.png"):
        open_source(tum_directory, **CAMERA_OPTIONS)


def test_all_missing_metadata_is_named_at_once(directory):
    with pytest.raises(InputError, match=r"--intrinsics.*--depth-scale.*--fps"):
        open_source(directory)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (DEPTH_MM[0, :20], r"frame 5 is \(20, 48\)"),
        (DEPTH_MM[0].astype(np.uint8), r"5_depth\.png is not a 16-bit"),
        (np.zeros((16, 3000), np.uint16), r"5_depth\.png is 3000x16.*limit"),
    ],
)
def test_invalid_frame_is_named(directory, image, cause):
    write_images(directory, ["5_depth.png"], [image])
    with pytest.raises(InputError, match=cause):
        list(open_source(directory, fps=30, **CAMERA_OPTIONS))


def test_two_series_are_not_mixed(directory):
    shutil.copytree(directory, directory.with_name("more"))
    with pytest.raises(InputError, match="several series"):
        open_source(directory.parent, fps=30, **CAMERA_OPTIONS)


def test_colourised_images_are_refused(tmp_path):
    with pytest.raises(InputError, match="colourised"):
        open_source(write_images(tmp_path, NUMBERED_NAMES, COLOUR_IMAGES), fps=30, **CAMERA_OPTIONS)
