"""ROS 1 bags, ROS 2 bags and MCAP. RealSense's `.bag` and `.db3` recordings are these too, and need no SDK."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from handcue.streaming.core.distortion import Distortion
from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import MAX_GAP_S, DepthFrame
from handcue.streaming.formats.context import ReadContext
from handcue.streaming.formats.depth_images import MAX_INTEGER_DEPTH_SCALE, create_depth_frames
from handcue.streaming.formats.input_file import InputFile
from handcue.streaming.formats.ros_images import decode_depth_message, get_depth_encoding

if TYPE_CHECKING:
    from handcue.streaming.formats.rosbag_storage import Bag, BagMessage

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_CAMERA_INFO_TYPE, _STRING_TYPE, _FLOAT_TYPE = (
    "sensor_msgs/msg/CameraInfo",
    "std_msgs/msg/String",
    "std_msgs/msg/Float32",
)
_REALSENSE_TOPIC = re.compile(r"(?P<stream>(?P<sensor>/device_\d+/sensor_\d+)/Depth_\d+)/image/data")
_TRANSPORT_SUFFIX = re.compile(r"/(compressedDepth|compressed)$")
_STORAGE_NAME = re.compile(r".*\.(db3|mcap)(\.zstd)?")
_MAX_YAML_BYTES = 2**24

Calibration = tuple[Sequence[float] | None, Distortion | None]


def has_bag_metadata(files: Sequence[InputFile]) -> bool:
    return any(file.base_name == "metadata.yaml" for file in files) and any(
        _STORAGE_NAME.fullmatch(file.base_name) for file in files
    )


def read_bag_directory(files: Sequence[InputFile], context: ReadContext) -> Iterator[DepthFrame]:
    """Read the storage files that a ROS 2 bag's `metadata.yaml` names."""
    metadata_files = [file for file in files if file.base_name == "metadata.yaml"]
    if len(metadata_files) > 1:
        raise InputError(f"it holds several bags: {', '.join(file.name for file in metadata_files[:5])}. Keep one.")
    text = metadata_files[0].read_bytes(_MAX_YAML_BYTES).decode(errors="replace").lower()
    storage_files = [
        file
        for file in files
        if file.directory_name == metadata_files[0].directory_name and _STORAGE_NAME.fullmatch(file.base_name)
    ]
    if not storage_files:
        raise InputError(f"it has no .db3 or .mcap file beside {metadata_files[0].name}.")
    return _read_storage_files([file for file in storage_files if file.base_name in text] or storage_files, context)


def read_bag(file: InputFile, context: ReadContext) -> Iterator[DepthFrame]:
    return _read_storage_files([file], context)


def _read_storage_files(files: Sequence[InputFile], context: ReadContext) -> Iterator[DepthFrame]:
    from handcue.streaming.formats.rosbag_storage import Bag  # Slow to import.

    with ExitStack() as exit_stack:
        bag = Bag(exit_stack, files, context.limits)
        topic, first_message = _select_depth_topic(bag, context.metadata.topic)
        first_image, frame_count = decode_depth_message(first_message.content), bag.count_messages(topic)
        context.check_limits(frame_count, first_image.nbytes, min(bag.duration_s, frame_count * MAX_GAP_S))
        timed_messages = ((message, message.time_s) for message in bag.read_messages(topic))
        calibration, depth_scale = None, None
        if realsense_topic := _REALSENSE_TOPIC.match(topic):
            calibration = _read_realsense_calibration(bag, realsense_topic["stream"])
            depth_scale = _read_realsense_depth_scale(bag, realsense_topic["sensor"], first_message)
            # A .db3 stamps each image with its arrival, and stores the camera's clock in the metadata topic.
            if bag.types_by_topic.get(metadata_topic := f"{realsense_topic['stream']}/image/metadata") == _STRING_TYPE:
                times_s = (_parse_fields(text, "timestamp")[0] / 1000 for text in bag.read_messages(metadata_topic))
                # An interrupted recording may lack its last frame's metadata.
                timed_messages = (pair for pair in zip(bag.read_messages(topic), times_s, strict=False))
        elif get_depth_encoding(first_message.content) == "16UC1":
            depth_scale = 0.001  # REP 118.
        if not calibration and not context.metadata.intrinsics:
            calibration = _read_camera_info(bag, topic, first_image.shape)
        intrinsics, distortion = calibration or (None, None)
        context.merge_file_metadata(topic=topic, intrinsics=intrinsics, depth_scale=depth_scale)
        timed_images = ((decode_depth_message(message.content), time_s) for message, time_s in timed_messages)
        yield from create_depth_frames(timed_images, context, distortion)


def _select_depth_topic(bag: Bag, requested_topic: str | None) -> tuple[str, BagMessage]:
    """Return the topic and its first message."""
    first_messages = {
        topic: message
        for topic in bag.types_by_topic
        if (message := bag.read_first_message(topic, *_IMAGE_TYPES)) and get_depth_encoding(message.content)
    }
    if not first_messages:
        raise InputError("it has no topic of 16UC1, mono16 or 32FC1 depth images, raw or losslessly compressed.")
    topics = list(first_messages)
    if requested_topic:
        name = requested_topic.strip("/")
        topics = [topic for topic in topics if topic.strip("/") == name] or [
            topic for topic in topics if _TRANSPORT_SUFFIX.sub("", topic).strip("/") == name
        ]
    topics = [topic for topic in topics if "depth" in topic.lower()] or topics  # Infrared has 16 bits too.
    # One image may be recorded through several transports. The raw topic sorts first.
    if len({_TRANSPORT_SUFFIX.sub("", topic) for topic in topics}) != 1:
        raise InputError(f"choose its depth topic with --topic, from {', '.join(first_messages)}.")
    return min(topics), first_messages[min(topics)]


def _read_camera_info(bag: Bag, topic: str, image_shape: tuple[int, ...]) -> Calibration | None:
    """Read the CameraInfo in the image's own namespace. Another camera's would be silently wrong."""
    base_topic = _TRANSPORT_SUFFIX.sub("", topic)
    namespace = re.sub(r"/image/data$|/?[^/]*$", "", base_topic, count=1)
    info_topics = f"{base_topic}/camera_info", f"{namespace}/camera_info", f"{namespace}/info/camera_info"
    if not (
        message := next(filter(None, (bag.read_first_message(name, _CAMERA_INFO_TYPE) for name in info_topics)), None)
    ):
        return None
    info: Any = message.content
    k, d, p = (getattr(info, name if hasattr(info, name) else name.upper()).tolist() for name in "kdp")
    is_rectified = "rect" in base_topic.rpartition("/")[2] and p[0]
    fx, fy, cx, cy = (p[0], p[5], p[2], p[6]) if is_rectified else (k[0], k[4], k[2], k[5])
    # K and P describe the whole sensor, before the region of interest and the binning.
    binning_x, binning_y, roi = info.binning_x or 1, info.binning_y or 1, info.roi
    width, height = (roi.width or info.width) / binning_x, (roi.height or info.height) / binning_y
    if not fx:  # ROS marks an uncalibrated camera in this way.
        return None
    if width and height and max(abs(height - image_shape[0]), abs(width - image_shape[1])) >= 1:
        raise InputError(
            f"its CameraInfo is for {width:g}x{height:g} pixels, and its images are {image_shape[1]}x{image_shape[0]}. "
            "Give the images' --intrinsics FX,FY,CX,CY."
        )
    intrinsics = fx / binning_x, fy / binning_y, (cx - roi.x_offset) / binning_x, (cy - roi.y_offset) / binning_y
    return intrinsics, None if is_rectified else Distortion.from_name(info.distortion_model, d)


def _read_realsense_calibration(bag: Bag, stream_topic: str) -> Calibration | None:
    """A .db3's CameraInfo calls every Brown-Conrady model plumb_bob. Its text topic has the SDK's name."""
    if not (message := bag.read_first_message(f"{stream_topic}/camera_info", _STRING_TYPE)):
        return None
    model_name = re.search(r"model=([^;]*)", message.content.data)
    distortion = Distortion.from_name(model_name[1] if model_name else "", _parse_fields(message, "coeffs"))
    return _parse_fields(message, "fx", "fy", "ppx", "ppy"), distortion


def _read_realsense_depth_scale(bag: Bag, sensor_topic: str, first_image: BagMessage) -> float | None:
    option_topics = (f"{sensor_topic}/option/{name}/value" for name in ("Depth Units", "Depth_Units"))
    options = filter(None, (bag.read_first_message(topic, _FLOAT_TYPE, _STRING_TYPE) for topic in option_topics))
    values = [first_image.depth_scale or 0, *(_parse_float(option.content.data) for option in options)]
    return next((scale for value in values if 0 < (scale := round(value, 9)) <= MAX_INTEGER_DEPTH_SCALE), None)


def _parse_fields(message: BagMessage, *names: str) -> list[float]:
    """Return the numbers of the fields `names` in a RealSense String of the form "name=1,2;other=3"."""
    fields = dict(field.partition("=")[::2] for field in message.content.data.split(";"))
    return [_parse_float(text) for name in names for text in fields.get(name, f"no {name}").split(",")]


def _parse_float(text: str | float) -> float:
    try:
        return float(text)
    except ValueError as error:
        raise InputError(f"its RealSense metadata is damaged: expected a number, got {text!r:.50}.") from error
