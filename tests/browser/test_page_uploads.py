"""Uploads of recordings on the page."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from handcue.streaming import save_recording
from handcue.streaming.formats.metadata import SourceMetadata
from handcue.streaming.inference.bundle import MANIFEST, Bundle
from tests.support.frames import simulate_frames
from tests.support.servers import run_server

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra").expect

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def swipe_frames():
    return simulate_frames("swipe_right", fps=15)


@pytest.fixture(scope="module")
def swipe_path(swipe_frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("uploads") / "swipe.npz"
    save_recording(path, swipe_frames)
    return path


@pytest.fixture
def page(page, server):
    page.goto(server.url)
    expect(page.locator("#file")).to_be_visible()
    return page


def drop_paths(page, *paths):
    """Drop files or directories on the header, as a file manager does."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for event_type in "dragEnter", "dragOver", "drop":
        session.send("Input.dispatchDragEvent", {"type": event_type, "x": 50, "y": 30, "data": data})


def find_upload(page, file_name):
    return page.locator(".upload", has=page.get_by_role("heading", name=file_name))


def submit_fields(upload, **fields):
    upload.locator("details").evaluate("details => details.open = true")
    for name, value in fields.items():
        field = upload.locator(f"[name={name}]")
        field.select_option(value) if name == "mirrored" else field.fill(value)
    upload.get_by_text("Send again").click()


def test_every_dropped_file_gets_a_result(page, swipe_path, recording):
    drop_paths(page, swipe_path, recording)
    expect(find_upload(page, swipe_path.name).locator("li")).to_contain_text(["swipe right"])
    expect(find_upload(page, recording.name).locator("li")).to_contain_text(["swipe right", "swipe up"])


def test_dropped_directory_is_explained(page, tmp_path):
    drop_paths(page, tmp_path)
    expect(page.get_by_text("This is a directory. Zip it")).to_be_in_viewport()


def test_error_is_scrolled_into_view(page, tmp_path):
    page.set_viewport_size({"width": 400, "height": 600})
    (tmp_path / "notes.doc").write_text("not a recording")
    drop_paths(page, tmp_path / "notes.doc")
    expect(page.get_by_text("Cannot read notes.doc")).to_be_in_viewport()


def test_metadata_applies_to_one_file_and_is_shown(page, swipe_frames, swipe_path, tmp_path):
    np.save(tmp_path / "bare.npy", [frame.depth for frame in swipe_frames])
    page.set_input_files("#file", tmp_path / "bare.npy")
    bare_upload = find_upload(page, "bare.npy")
    expect(bare_upload.locator(".error")).to_contain_text("intrinsics")
    submit_fields(bare_upload, intrinsics="231,231,160,120", depth_scale="0.001", fps="15")
    expect(bare_upload.locator(".used-metadata")).to_contain_text("intrinsics: 231, 231, 160, 120")
    page.set_input_files("#file", swipe_path)
    expect(find_upload(page, swipe_path.name)).to_contain_text("intrinsics: 230, 230, 160, 120")


def test_not_mirrored_overrides_the_file(page, swipe_frames, tmp_path):
    camera = swipe_frames[0].camera.model_copy(update={"mirrored": True})
    save_recording(tmp_path / "mislabeled.npz", [replace(frame, camera=camera) for frame in swipe_frames])
    page.set_input_files("#file", tmp_path / "mislabeled.npz")
    upload = find_upload(page, "mislabeled.npz")
    expect(upload.locator(".used-metadata")).to_contain_text("mirrored: yes")
    submit_fields(upload, mirrored="No")
    expect(upload.locator(".used-metadata")).to_contain_text("mirrored: no")
    expect(upload.locator("li")).to_contain_text(["swipe right"])


def test_topic_of_a_bag_can_be_chosen(page, db3):
    page.set_input_files("#file", db3)
    upload = find_upload(page, db3.name)
    depth_topic = "/device_0/sensor_0/Depth_0/image/data"
    submit_fields(upload, topic="/absent")
    expect(upload.locator(".error")).to_contain_text(depth_topic)
    submit_fields(upload, topic=depth_topic)
    expect(upload.locator(".used-metadata")).to_contain_text(f"topic: {depth_topic}")


def test_form_has_every_metadata_field(page):
    page.set_input_files("#file", {"name": "empty.npz", "mimeType": "", "buffer": b""})
    names = page.locator(".upload [name]").evaluate_all("fields => fields.map((field) => field.name)")
    assert set(names) == {"model", *SourceMetadata.model_fields}


def test_file_names_and_labels_stay_text(page, swipe_path, tmp_path):
    manifest_path = shutil.copytree(Bundle.open("default").directory, tmp_path / "custom") / MANIFEST
    manifest_path.write_text(manifest_path.read_text().replace('"swipe_right"', json.dumps(MARKUP)))
    with run_server(model=str(tmp_path / "custom")) as server:
        page.goto(server.url)
        expect(page.locator("#gallery")).to_contain_text(MARKUP)
        page.set_input_files("#file", shutil.copy(swipe_path, tmp_path / f"{MARKUP}.npz"))
        expect(find_upload(page, MARKUP).locator("li")).to_contain_text([MARKUP])
    assert page.locator("img").count() == 0
