"""What holds for every format: paths, archives and uploads agree, damage is reported, and limits are enforced."""

import io
import shutil
import tempfile
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from handcue.streaming import InputError, open_source
from handcue.streaming.formats import depth_images, hand_arrays
from handcue.streaming.formats.frame_log import write_frames
from handcue.streaming.formats.limits import LimitError, ReadLimits
from handcue.streaming.formats.metadata import SourceMetadata
from handcue.streaming.formats.registry import is_recording_directory
from handcue.streaming.sources.file import FileSource
from tests.support.recordings import (
    BVH_TEXT,
    CAMERA_OPTIONS,
    DEPTH_MM,
    INTRINSICS,
    encode_png,
    mutate_bytes,
    write_bag,
    write_images,
)

METADATA = SourceMetadata(fps=30, **CAMERA_OPTIONS)
DEPTH_NAMES = [
    "clip.npz",
    "clip.npy",
    "clip.mat",
    "clip.bag",
    "clip.db3",
    "clip.mcap",
    "clip.part",
    "png.zip",
    "bag.zip",
]
NAMES = [*DEPTH_NAMES, "clip.csv", "clip.skeleton", "clip.bvh"]
SERVER_LIMITS = ReadLimits(max_decoded_bytes=32 * 2**30, max_duration_s=3600)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A directory with a small file under each of NAMES."""
    directory = tmp_path_factory.mktemp("samples")
    np.savez_compressed(directory / "clip.npz", depth=DEPTH_MM)
    np.save(directory / "clip.npy", DEPTH_MM)
    savemat(directory / "clip.mat", {"depth": DEPTH_MM.transpose(1, 2, 0)}, do_compression=True)
    write_bag(directory / "clip.bag", compression="LZ4")
    for storage in "db3", "mcap":
        shutil.copy(
            next(write_bag(directory / storage, storage=storage).glob(f"*.{storage}")), directory / f"clip.{storage}"
        )
    write_images(directory / "png", [f"{index}.png" for index in range(12)])
    shutil.make_archive(directory / "png", "zip", directory, "png")
    shutil.make_archive(directory / "bag", "zip", directory, "db3")
    with (directory / "clip.part").open("wb") as stream:
        write_frames(stream, FileSource(directory / "clip.npy", "", METADATA))
    np.savetxt(directory / "clip.csv", np.full((12, 66), 0.5), "%g", ",")
    (directory / "clip.skeleton").write_text("3\n" + ("1\n7 0 0\n25\n" + "0.1 0.2 3 0\n" * 25) * 3)
    (directory / "clip.bvh").write_text(BVH_TEXT)
    return directory


def read_upload(data, name, metadata=METADATA, limits=SERVER_LIMITS):
    return [frame.array for frame in FileSource(io.BytesIO(data), name, metadata, limits)]


def create_zip(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("name", NAMES)
def test_upload_equals_the_file(samples, name):
    expected_arrays = [frame.array for frame in FileSource(samples / name, name, METADATA)]
    np.testing.assert_array_equal(read_upload((samples / name).read_bytes(), name.upper()), expected_arrays)


@pytest.mark.parametrize("name", NAMES)
def test_zip_of_one_file_equals_the_file(samples, name):
    data = (samples / name).read_bytes()
    archive = create_zip({f"take\\{name}": data, "README.txt": "notes", f"__MACOSX/._{name}": "junk"})
    np.testing.assert_array_equal(read_upload(archive, "take.zip"), read_upload(data, name))


@pytest.mark.parametrize("name", NAMES)
def test_reading_an_upload_leaves_no_named_file_for_a_kill_to_leak(samples, name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frames = iter(FileSource(io.BytesIO((samples / name).read_bytes()), name, METADATA))
    next(frames)
    assert not list(tmp_path.iterdir())


def test_concurrent_db3_uploads_read_their_own_file(tmp_path):
    videos = [DEPTH_MM + offset for offset in range(4)]
    uploads = [
        next(write_bag(tmp_path / str(index), images=video).glob("*.db3")).read_bytes()
        for index, video in enumerate(videos)
    ]
    with ThreadPoolExecutor(4) as executor:
        np.testing.assert_array_equal(list(executor.map(read_upload, uploads * 5, ["clip.db3"] * 20)), videos * 5)


def test_effective_metadata_combines_options_and_file(samples):
    source = open_source(samples / "clip.bag", mirrored=True)
    expected = SourceMetadata(intrinsics=INTRINSICS, depth_scale=0.001, mirrored=True, topic="/camera/depth/image_raw")
    assert source.get_effective_metadata() == expected


@pytest.mark.parametrize(("name", "expected"), [("png", True), ("db3", True), (".", False)])
def test_recording_directory_is_told_from_a_directory_of_recordings(samples, name, expected):
    assert is_recording_directory(samples / name) == expected


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"GIF89a", "clip.gif", r"suffix is not one of \.npz"),
        (b"PK\x03\x04", "clip.npz", "damaged"),
        (create_zip({"a.csv": "", "b.csv": ""}), "clips.zip", r"not exactly one recording.*a\.csv, b\.csv"),
        (create_zip({"a.zip": create_zip({"b.zip": create_zip({})})}), "nested.zip", "not exactly one recording"),
        (create_zip({"a.csv": ""}, zipfile.ZIP_BZIP2), "clip.zip", "Deflate"),
    ],
    ids=["unknown suffix", "truncated zip", "two recordings", "nested zips", "bzip2"],
)
def test_unreadable_upload_is_explained(data, name, cause):
    with pytest.raises(InputError, match=f"Cannot read {name}.*{cause}"):
        read_upload(data, name)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "clip.part"])
@pytest.mark.parametrize("error_type", [TypeError, ValueError, KeyError])
def test_programming_error_is_not_blamed_on_the_file(samples, name, error_type, monkeypatch):
    def raise_error(*_):
        raise error_type("bug")

    monkeypatch.setattr(depth_images, "DepthFrame", raise_error)
    monkeypatch.setattr(hand_arrays, "_convert_coordinates", raise_error)
    with pytest.raises(error_type, match=r"^'?bug"):
        read_upload((samples / name).read_bytes(), name)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=30)
@given(data=st.data())
def test_mutated_file_gives_frames_or_an_input_error(samples, name, data):
    try:
        arrays = read_upload(mutate_bytes((samples / name).read_bytes(), data.draw), name)
    except InputError:
        return
    assert arrays
    if name.endswith((".npz", ".zip")):  # Checksums protect their content.
        assert np.array_equal(arrays, DEPTH_MM[: len(arrays)])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "limits", [ReadLimits(max_decoded_bytes=1500), ReadLimits(max_duration_s=0.01)], ids=["size", "duration"]
)
def test_every_format_enforces_both_limits(samples, name, limits):
    with pytest.raises(LimitError, match=f"Cannot read {name}.*limit"):
        read_upload((samples / name).read_bytes(), name, limits=limits)


def test_endless_empty_rows_are_refused():
    with pytest.raises(LimitError, match="empty rows"):
        read_upload(b"\n" * 10**8, "blank.csv")


def test_table_just_under_the_duration_limit_is_read_despite_blank_lines_and_early_gaps():
    times_s = [*np.arange(10) * 0.4, *(4 + np.arange(150) / 30)]
    text = "time,x0,y0,x1,y1\n" + "".join(f"{time_s},0,0,1,1\n\n" for time_s in times_s)
    assert (
        len(read_upload(text.encode(), "clip.csv", SourceMetadata(layout=[-1, 0]), ReadLimits(max_duration_s=9))) == 160
    )


def create_npy_header(shape, descr="<u2"):
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue()


def create_blank_mat(directory):
    """Patch the dimensions of a small file, since only its header may be read."""
    savemat(buffer := io.BytesIO(), {"depth": np.zeros((17, 19, 3), np.uint16)})
    return buffer.getvalue().replace(np.int32((17, 19, 3)).tobytes(), np.int32((2000, 2000, 50)).tobytes())


def create_blank_bag(directory):
    images = np.broadcast_to(np.uint16(0), (1, 2048, 40_000))
    return write_bag(directory / "blank.bag", compression="LZ4", images=images, times_s=[0]).read_bytes()


OVERSIZED_FILES = {
    "empty_frames.npz": lambda _: create_zip({"points.npy": create_npy_header((10**7, 0, 3), "<f4")}),
    "long.npy": lambda _: create_npy_header((200_000, 32, 48)),
    "blank.zip": lambda _: create_zip(
        dict.fromkeys((f"{index}.png" for index in range(160)), encode_png(np.zeros((2000, 2000), np.uint16)))
    ),
    "blank.mat": create_blank_mat,
    "blank.bag": create_blank_bag,
    "long.csv": lambda _: b"x0,y0,x1,y1\n" + b"0,0,0,0\n" * 130_000,
    "long.skeleton": lambda _: b"9999999\n" + b"0\n" * 9_999_999,
    "long.bvh": lambda _: BVH_TEXT.replace("Frames: 2", "Frames: 9999999").encode(),
}


@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_oversized_file_is_refused_before_its_first_frame_in_bounded_memory(tmp_path, name):
    metadata = SourceMetadata(fps=30, **{"layout": [-1, 0]} if name == "long.csv" else {})
    frames = iter(FileSource(io.BytesIO(OVERSIZED_FILES[name](tmp_path)), name, metadata, SERVER_LIMITS))
    tracemalloc.start()
    with pytest.raises(LimitError):
        next(frames)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 150 * 2**20
