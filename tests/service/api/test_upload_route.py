import errno
import io
import itertools
import shutil
import socket
import tempfile
import threading
from contextlib import closing
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest
from PIL import Image

from handcue.client import Client
from handcue.service import server as server_module
from handcue.streaming import save_recording
from handcue.streaming.recognition.stream import Stream
from handcue.streaming.sources.file import FileSource
from tests.support.frames import simulate_frames, simulate_joint_swipe
from tests.support.messages import get_labels
from tests.support.servers import run_server
from tests.support.sockets import get_metrics


def post_recording(server, path, **fields):
    return httpx.post(f"{server.url}/v1/recognize", files={"file": (path.name, path.read_bytes())}, data=fields)


def start_upload(server, body=b"", content_length=None, **headers):
    """Return a connection that has sent the headers and `body` of an upload, and not read the response."""
    connection = HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    headers |= {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": content_length or len(body)}
    connection.request("POST", "/v1/recognize", body, headers)
    return closing(connection)


@pytest.fixture
def endless_upload(monkeypatch, frames):
    """Make every upload endless. Return a request body, and events for the start and the end of its reading."""
    has_started, has_stopped = threading.Event(), threading.Event()

    def generate_frames(source):
        has_started.set()
        try:
            for index in itertools.count():
                yield type(frames[0])(frames[0].depth, frames[0].camera, index / 30)
        finally:
            has_stopped.set()

    monkeypatch.setattr(FileSource, "__iter__", generate_frames)
    body = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.npz"\r\n\r\nx\r\n--x--\r\n'
    return body, has_started, has_stopped


def test_form_fields_supply_metadata_and_the_result_reports_it(server, tmp_path):
    for frame in simulate_frames("swipe_left", fps=15):
        Image.fromarray(frame.depth).save(tmp_path / f"frame{frame.sequence}.png", compress_level=1)
    archive = tmp_path.with_suffix(".zip")
    shutil.make_archive(tmp_path, "zip", tmp_path)
    result = post_recording(
        server, archive, intrinsics="230,230,160,120", depth_scale=0.001, fps=15, mirrored=True
    ).json()
    assert get_labels(result["events"]) == [result["clip"]["label"]] == ["swipe_right"]
    assert result["metadata"] == {"intrinsics": [230, 230, 160, 120], "depth_scale": 0.001, "fps": 15, "mirrored": True}


@pytest.mark.parametrize("active_labels", ["grab,swipe_up", ["grab", "swipe_up"]])
def test_form_fields_set_recognition_options(server, recording, active_labels):
    result = post_recording(server, recording, labels=active_labels, threshold="", hands=True).json()
    assert get_labels(result["events"]) == ["swipe_up", "grab"]
    assert result["hands"][0]["hands"][0]["hand_id"] == 1


def test_the_model_is_selected_from_the_recording(server, tmp_path):
    save_recording(path := tmp_path / "joints.npz", simulate_joint_swipe(1))
    result = post_recording(server, path).json()
    assert (result["model"], get_labels(result["events"])) == ("skeleton", ["swipe_left"])


def test_a_realsense_recording_is_recognized_without_a_named_temporary_file(server, db3, tmp_path, monkeypatch):
    """A file without a name cannot outlive a killed server."""
    temporary_paths, process_frame = set(), Stream.process_frame

    def record_temporary_paths(stream, frame):
        temporary_paths.update(tmp_path.iterdir())
        return process_frame(stream, frame)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(Stream, "process_frame", record_temporary_paths)
    assert get_labels(Client(server.url).recognize(db3).events) == ["tap"]
    assert not temporary_paths


@pytest.mark.parametrize(
    ("request_options", "expected_cause"),
    [
        ({"files": {"file": ("notes.npz", b"hello")}}, "Cannot read notes.npz"),
        ({"files": {"recording": ("a.npz", b"")}}, "file: Field required"),
        ({"data": {"intrinsics": "1,2"}}, "intrinsics"),
        ({"data": {"rotate": "45"}}, "rotate"),
        ({"data": {"threshold": "2"}}, "threshold"),
        ({"data": {"model": "/"}}, "not one of"),
        ({"params": {"mirrored": "true"}}, "form field"),
    ],
)
def test_an_invalid_upload_gets_422_with_the_cause(server, request_options, expected_cause):
    response = httpx.post(f"{server.url}/v1/recognize", **{"files": {"file": ("a.npz", b"")}, **request_options})
    assert response.status_code == 422
    assert expected_cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("limit", "expected_detail"),
    [
        ({"max_upload_bytes": 1000}, "limit of 1000 bytes"),
        ({"max_unpacked_bytes": 1000}, "over the limit of 1000"),
        ({"max_upload_duration_s": 2}, "duration limit of 2 s"),
    ],
)
def test_an_upload_over_a_limit_gets_413_and_is_counted(recording, limit, expected_detail):
    with run_server(**limit) as server:
        response = post_recording(server, recording)
        assert (response.status_code, get_metrics(server)["handcue_refusals_total",]) == (413, 1)
    assert expected_detail in response.json()["detail"]


def test_a_chunked_upload_is_limited_in_size():
    chunks = [b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', bytes(2000)]
    with run_server(max_upload_bytes=1000) as server:
        headers = {"Content-Type": "multipart/form-data; boundary=x"}
        assert httpx.post(f"{server.url}/v1/recognize", content=iter(chunks), headers=headers).status_code == 413


def test_a_client_that_keeps_sending_still_gets_an_early_refusal():
    with run_server(max_upload_bytes=1000) as server, start_upload(server, bytes(2**25), Connection="close") as upload:
        assert upload.getresponse().status == 413


def test_ten_million_empty_frames_are_refused(server):
    np.savez_compressed(file := io.BytesIO(), points=np.zeros((10**7, 0, 3), np.float32))
    response = httpx.post(f"{server.url}/v1/recognize", files={"file": ("a.npz", file.getvalue())}, data={"fps": 30})
    assert response.status_code == 413


def test_a_stalled_upload_gets_408_and_an_excess_one_429():
    with run_server(max_uploads=1, idle_timeout_s=1) as server, httpx.Client() as client:
        with start_upload(server, content_length=999, Expect="100-continue") as upload:
            upload.sock.recv(1, socket.MSG_PEEK)  # The server has begun to read the body.
            assert client.post(f"{server.url}/v1/recognize").status_code == 429
            assert upload.getresponse().status == 408
        assert get_metrics(server)["handcue_refusals_total",] == 2


def test_a_disconnect_cancels_the_recognition(server, endless_upload):
    body, has_started, has_stopped = endless_upload
    with start_upload(server, body):
        assert has_started.wait(30)
    assert has_stopped.wait(30)


def test_an_upload_that_shutdown_interrupts_gets_503(monkeypatch, endless_upload):
    body, has_started, has_stopped = endless_upload
    monkeypatch.setattr(server_module, "SHUTDOWN_TIMEOUT_S", 0.1)
    with run_server() as server, start_upload(server, body) as upload:
        assert has_started.wait(30)
        server.stop()
        assert upload.getresponse().status == 503
    assert has_stopped.wait(30)


def test_a_full_disk_gets_507_and_is_logged(server, monkeypatch, caplog):
    def fail_with_full_disk(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", fail_with_full_disk)
    response = httpx.post(f"{server.url}/v1/recognize", files={"file": ("a.npz", bytes(2**21))})
    assert response.status_code == 507
    assert "No space left" in response.json()["detail"]
    assert "No space left" in caplog.text
