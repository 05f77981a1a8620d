import struct
from compression import zstd

import numpy as np
import pytest

from handcue.streaming import InputError, open_source, save_recording
from tests.support.data import require_real_data
from tests.support.realsense import write_db3
from tests.support.recordings import DEPTH_MM, INTRINSICS, TIMES_S, BagWriter, assert_depth_video, write_bag

DEPTH_TOPIC, INFO_TOPIC = "/camera/depth/image_raw", "/camera/depth/camera_info"
SDK_STREAM = "/device_0/sensor_0/Depth_0"
RATIONAL_COEFFICIENTS = (5.2, 3.4, 1e-4, -2e-4, 0.17, 5.5, 5.1, 0.9)


@pytest.mark.parametrize(
    ("name", "storage", "compression"),
    [
        *(("clip.bag", None, compression) for compression in (None, "BZ2", "LZ4")),
        *(("clip", "db3", compression) for compression in (None, "FILE", "MESSAGE")),
        *(("clip", "mcap", compression) for compression in (None, "FILE", "STORAGE")),
    ],
)
def test_storage_formats_and_compressions(tmp_path, name, storage, compression):
    assert_depth_video(open_source(write_bag(tmp_path / name, storage=storage, compression=compression)))


@pytest.mark.parametrize("storage", ["db3", "mcap"])
@pytest.mark.parametrize("directory_name", ["take #2", "100%25 done?", "次へ"])
def test_storage_file_under_a_path_with_uri_syntax(tmp_path, storage, directory_name):
    directory = write_bag(tmp_path / "clip", storage=storage).rename(tmp_path / directory_name)
    assert_depth_video(open_source(next(directory.glob(f"*.{storage}"))))


@pytest.mark.parametrize(
    "encoding",
    [
        "32FC1",
        *(f"{encoding}; compressedDepth{codec}" for encoding in ("16UC1", "32FC1") for codec in ("", " png", " rvl")),
        "16UC1; png compressed ",
    ],
)
def test_image_encodings(tmp_path, encoding):
    assert_depth_video(open_source(write_bag(tmp_path / "clip.bag", encoding)), tolerance_m=1e-4)


def test_jpeg_is_no_depth(tmp_path):
    with pytest.raises(InputError, match="no topic"):
        open_source(write_bag(tmp_path / "clip.bag", "16UC1; jpeg compressed "))


def test_constant_stamps_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"mostly repeats.*--fps"):
        list(open_source(write_bag(tmp_path / "clip.bag", times_s=TIMES_S * 0)))


@pytest.mark.parametrize(
    ("topic", "encoding", "camera_info"),
    [
        (DEPTH_TOPIC, "16UC1", {"k": (80, 82, 48, 32), "size": (96, 64), "binning": 2}),
        (DEPTH_TOPIC, "16UC1", {"k": (80, 82, 64, 40), "size": (200, 100), "binning": 2, "roi": (16, 8, 64, 96)}),
        ("/camera/depth/image_rect", "16UC1", {"k": (50, 50, 20, 20), "p": INTRINSICS, "d": (0.1, 0, 0, 0, 0)}),
        (
            "/camera/depth/image_rect/compressedDepth",
            "16UC1; compressedDepth",
            {"k": (50, 50, 20, 20), "p": INTRINSICS},
        ),
    ],
    ids=["binning", "binning and region", "rectified", "rectified and compressed"],
)
def test_camera_info_is_adapted_to_the_image(tmp_path, topic, encoding, camera_info):
    with BagWriter(tmp_path / "clip.bag") as bag:
        bag.write_camera_info(INFO_TOPIC, **camera_info)
        bag.write_depth(topic, encoding)
    camera = next(iter(open_source(bag.path))).camera
    assert (camera.intrinsics, camera.distortion) == (INTRINSICS, None)


@pytest.mark.parametrize("model", ["rational_polynomial", "plumb_bob"])
def test_eight_distortion_coefficients_are_read_and_saved(tmp_path, model):
    with BagWriter(tmp_path / "clip.bag") as bag:
        bag.write_camera_info(INFO_TOPIC, d=RATIONAL_COEFFICIENTS, model=model)
        bag.write_depth(DEPTH_TOPIC)
    save_recording(tmp_path / "copy.npz", open_source(bag.path))
    distortion = next(iter(open_source(tmp_path / "copy.npz"))).camera.distortion
    assert (distortion.model, distortion.coefficients) == ("rational_polynomial", RATIONAL_COEFFICIENTS)


@pytest.mark.parametrize(
    ("info_topic", "camera_info"),
    [("/camera/color/camera_info", {}), (INFO_TOPIC, {"size": (64, 48)}), (INFO_TOPIC, {"k": (0, 0, 0, 0)})],
    ids=["another camera", "another size", "uncalibrated"],
)
def test_unsuitable_camera_info_is_not_used(tmp_path, info_topic, camera_info):
    with BagWriter(tmp_path / "clip.bag") as bag:
        bag.write_camera_info(info_topic, **camera_info)
        bag.write_depth(DEPTH_TOPIC)
    with pytest.raises(InputError, match="--intrinsics"):
        open_source(bag.path)
    assert_depth_video(open_source(bag.path, intrinsics=INTRINSICS))


@pytest.fixture
def two_camera_bag(tmp_path):
    with BagWriter(tmp_path / "clip.bag") as bag:
        bag.write_camera_info(INFO_TOPIC)
        bag.write_depth(DEPTH_TOPIC)
        bag.write_depth("/other/depth/image_raw", images=DEPTH_MM[::-1])
    return bag.path


def test_several_depth_topics_are_listed(two_camera_bag):
    with pytest.raises(InputError, match=rf"--topic.*{DEPTH_TOPIC}, /other/depth/image_raw"):
        open_source(two_camera_bag)


def test_topic_option_chooses_the_camera(two_camera_bag):
    assert_depth_video(open_source(two_camera_bag, topic=DEPTH_TOPIC.lstrip("/")))


def test_one_image_in_two_transports_needs_no_choice(tmp_path):
    with BagWriter(tmp_path / "clip.bag") as bag:
        bag.write_camera_info(INFO_TOPIC)
        bag.write_depth(f"{DEPTH_TOPIC}/compressedDepth", "16UC1; compressedDepth png")
        bag.write_depth(DEPTH_TOPIC)
    assert_depth_video(open_source(bag.path))


def test_sdk_bag_with_undeclared_depth_units_after_each_image(tmp_path):
    with BagWriter(tmp_path / "clip.bag") as bag:
        bag.write_camera_info(f"{SDK_STREAM}/info/camera_info", model="Brown Conrady")
        bag.write_depth(
            f"{SDK_STREAM}/image/data", "mono16", DEPTH_MM * 10, transform=lambda data: data + struct.pack("<f", 1e-4)
        )
    assert_depth_video(open_source(bag.path))


def test_sdk_db3_with_each_message_in_a_zstd_frame(tmp_path):
    def write_text(topic, time_s, text):
        bag.write_message(topic, "std_msgs/msg/String", time_s, text, transform=zstd.compress)

    with BagWriter(tmp_path / "clip") as bag:
        write_text(f"{SDK_STREAM}/camera_info", 0, "fx=40;ppx=24;fy=41;ppy=16;model=Brown Conrady;coeffs=0,0,0,0,0")
        write_text("/device_0/sensor_0/option/Depth_Units/value", 0, "0.000100")
        bag.write_depth(f"{SDK_STREAM}/image/data", "mono16", DEPTH_MM * 10, TIMES_S / 100, zstd.compress)
        for time_s in TIMES_S:
            write_text(f"{SDK_STREAM}/image/metadata", time_s / 100, f"Frame number=1;timestamp={time_s * 1000};")
    assert_depth_video(open_source(next(bag.path.glob("*.db3"))))


@pytest.mark.parametrize("compressed", [False, True])
def test_recording_of_the_installed_sdk(frames, tmp_path, compressed):
    read_frames = list(open_source(write_db3(tmp_path / "clip.db3", frames[:4], compressed)))
    assert np.array_equal([frame.depth for frame in read_frames], [frame.depth * 4 for frame in frames[:4]])
    assert [frame.time_s for frame in read_frames] == pytest.approx([5 + frame.time_s for frame in frames[:4]])
    camera = read_frames[0].camera
    assert (camera.intrinsics, camera.depth_scale) == (frames[0].camera.intrinsics, 0.00025)
    assert (camera.distortion.model, camera.distortion.coefficients[0]) == (
        "inverse_brown_conrady",
        pytest.approx(0.01),
    )


def test_real_d435_bag():
    camera = next(iter(open_source(require_real_data("single_depth_color_640x480.bag")))).camera
    assert (camera.width, camera.depth_scale, camera.intrinsics[0]) == (640, 0.001, pytest.approx(390.431457))
