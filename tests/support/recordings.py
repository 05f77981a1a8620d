"""A small depth video, and writers of it in other programs' formats."""

import io
import struct
from itertools import groupby

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

DEPTH_MM = np.random.default_rng(0).integers(400, 900, (12, 32, 48), dtype=np.uint16)
DEPTH_MM[:, :3] = 0
INTRINSICS = (40, 41, 24, 16)
CAMERA_OPTIONS = {"intrinsics": INTRINSICS, "depth_scale": 0.001}
TIMES_S = np.arange(len(DEPTH_MM)) / 30
# The A and B of ROS's compressedDepth transport for its default depth_quantization and depth_max.
QUANTIZATION = (10100.0, -1009.0)


def assert_depth_video(source, times_s=TIMES_S, tolerance_m=1e-6):
    """Assert that `source` yields DEPTH_MM with INTRINSICS, at `times_s` from its first frame."""
    frames = list(source)
    np.testing.assert_allclose(
        [frame.depth * frame.camera.depth_scale for frame in frames], DEPTH_MM / 1000, atol=tolerance_m
    )
    assert [frame.time_s - frames[0].time_s for frame in frames] == pytest.approx(list(times_s), abs=1e-5)
    assert frames[0].camera.intrinsics == INTRINSICS


def write_images(directory, names, images=DEPTH_MM):
    for name, image in zip(names, images, strict=True):
        (path := directory / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(path, image) if name.endswith(".npy") else Image.fromarray(image).save(path, compress_level=1)
    return directory


def encode_png(image):
    Image.fromarray(image).save(buffer := io.BytesIO(), "png", compress_level=1)
    return buffer.getvalue()


def encode_rvl(image):
    """Encode as ROS does: the width, the height and Wilson's RVL."""
    integers, previous = [], 0
    runs = [list(run) for _, run in groupby(image.ravel().tolist(), key=bool)]
    runs = [[]] * bool(runs[0][0]) + runs + [[]] * (not runs[-1][0])
    for zeros, readings in zip(runs[::2], runs[1::2], strict=True):
        integers += [len(zeros), len(readings)]
        for reading in readings:
            integers.append(2 * (reading - previous) if reading >= previous else 2 * (previous - reading) - 1)
            previous = reading
    nibbles = []
    for value in integers:
        while value > 7:
            nibbles.append(8 | value & 7)
            value >>= 3
        nibbles.append(value)
    words = np.pad(nibbles, (0, -len(nibbles) % 8)).reshape(-1, 8) @ 16 ** np.arange(7, -1, -1)
    return struct.pack("<II", *image.shape[::-1]) + words.astype("<u4").tobytes()


def encode_compressed_image(format_name, depth_mm):
    """Return the data of a CompressedImage with this `format` field."""
    if "compressedDepth" not in format_name:
        return encode_png(depth_mm)
    if format_name.startswith("32FC1"):
        inverse_depth = QUANTIZATION[0] / (np.maximum(depth_mm, 1) / 1000) + QUANTIZATION[1]
        depth_mm = np.where(depth_mm, inverse_depth.round(), 0).astype(np.uint16)
    return struct.pack("<iff", 0, *QUANTIZATION) + (encode_rvl if format_name.endswith("rvl") else encode_png)(depth_mm)


class BagWriter:
    """Writes a ROS 1 bag if `path` ends in .bag, and otherwise a ROS 2 bag directory."""

    def __init__(self, path, storage="db3", compression=None):
        self.path, self._is_ros1, self._connections = path, path.suffix == ".bag", {}
        self._store = get_typestore(Stores.ROS1_NOETIC if self._is_ros1 else Stores.ROS2_HUMBLE)
        if self._is_ros1:
            self._writer = rosbag1.Writer(path)
            if compression:
                self._writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        else:
            plugin = rosbag2.StoragePlugin.MCAP if storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
            self._writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
            if compression:
                self._writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)

    def __enter__(self):
        self._writer.open()
        return self

    def __exit__(self, *_):
        self._writer.close()

    def write_message(self, topic, type_name, time_s, *fields, transform=bytes):
        """`transform` is applied to the serialized message."""
        types, time_ns = self._store.types, round((7 + time_s) * 1e9)
        if type_name.startswith("sensor_msgs"):
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
            fields = types["std_msgs/msg/Header"](*[0] * self._is_ros1, stamp, ""), *fields
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, type_name, typestore=self._store)
        serialize = self._store.serialize_ros1 if self._is_ros1 else self._store.serialize_cdr
        data = transform(bytes(serialize(types[type_name](*fields), type_name)))
        self._writer.write(self._connections[topic], 90 * 10**9 + time_ns, data)

    def write_camera_info(
        self, topic, k=INTRINSICS, p=(0, 0, 0, 0), d=(0,) * 5, model="plumb_bob", size=(48, 32), binning=0, roi=(0,) * 4
    ):
        """`k` and `p` are fx, fy, cx, cy, and `roi` is x, y, height, width."""
        k_matrix = np.array([k[0], 0, k[2], 0, k[1], k[3], 0, 0, 1], float)
        p_matrix = np.array([p[0], 0, p[2], 0, 0, p[1], p[3], 0, 0, 0, 1, 0], float)
        region = self._store.types["sensor_msgs/msg/RegionOfInterest"](*roi, False)
        fields = *size[::-1], model, np.array(d, float), k_matrix, np.zeros(9), p_matrix, binning, binning, region
        self.write_message(topic, "sensor_msgs/msg/CameraInfo", 0, *fields)

    def write_depth(self, topic, encoding="16UC1", images=DEPTH_MM, times_s=TIMES_S, transform=bytes):
        """An `encoding` with a semicolon is the format of a CompressedImage."""
        for image, time_s in zip(images, times_s, strict=True):
            if ";" in encoding:
                type_name, fields = (
                    "CompressedImage",
                    (encoding, np.frombuffer(encode_compressed_image(encoding, image), np.uint8)),
                )
            else:
                rows = np.pad(np.float32(image / 1000) if encoding == "32FC1" else image, ((0, 0), (0, 2))).view(
                    np.uint8
                )
                type_name, fields = "Image", (*image.shape, encoding, 0, rows.shape[1], rows.ravel())
            self.write_message(topic, f"sensor_msgs/msg/{type_name}", time_s, *fields, transform=transform)


def write_bag(path, encoding="16UC1", storage="db3", compression=None, **depth_options):
    """Write a depth topic with its CameraInfo, beside a colour topic."""
    with BagWriter(path, storage, compression) as bag:
        bag.write_camera_info("/camera/depth/camera_info")
        bag.write_message(
            "/camera/color/image_raw", "sensor_msgs/msg/Image", 0, 1, 1, "rgb8", 0, 3, np.zeros(3, np.uint8)
        )
        transport = "/compressedDepth" if "compressedDepth" in encoding else "/compressed" * (";" in encoding)
        bag.write_depth(f"/camera/depth/image_raw{transport}", encoding, **depth_options)
    return path


def mutate_bytes(data, draw):
    """Return `data` with a few bytes replaced, mostly in the headers at its two ends, and perhaps truncated."""
    from hypothesis import strategies as st

    mutated, reach = bytearray(data), min(len(data) - 1, 900)
    for position in draw(st.lists(st.integers(-reach, reach) | st.integers(0, len(data) - 1), max_size=4)):
        mutated[position] = draw(st.integers(0, 255))
    return bytes(mutated[: draw(st.none() | st.integers(0, len(data)))])


BVH_TEXT = """HIERARCHY
ROOT hips
{
OFFSET 0 0 0
CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
JOINT chest
{
OFFSET 0 50 0
CHANNELS 3 Zrotation Xrotation Yrotation
End Site
{
OFFSET 0 9 0
}
}
}
MOTION
Frames: 2
Frame Time: 0.04
0 100 0 0 0 0 0 0 0
0 100 0 -90 0 0 0 0 0
"""
