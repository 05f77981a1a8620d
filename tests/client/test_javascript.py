"""handcue.js in Node. tests/browser covers it in Chromium."""

import json
import re
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import pytest

from handcue.service.api.access_control import Access
from handcue.service.pipeline.preview_renderer import Preview, PreviewHand
from handcue.service.pipeline.upload_recognizer import UploadResult
from handcue.streaming import Zone
from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.protocol import messages
from tests.support.frames import simulate_frames, simulate_joint_swipe
from tests.support.processes import REPOSITORY_ROOT, start_node
from tests.support.servers import run_server

MESSAGE_TYPE_NAMES = ["Gesture", "Pose", "HandPointer", "Hands", "Pointer", "Prediction", "Status", "Gap", "Done"]


def run_script(script, *arguments):
    """Run `script` with `client` connected to the URL in `arguments[0]`, and return the lines that it prints."""
    header = "import { readFileSync } from 'node:fs'; const client = new Client(process.argv[1]);"
    with start_node(header + script, *arguments) as process:
        return process.stdout.read().splitlines()


def test_published_joints_give_a_gesture(server, tmp_path):
    path = tmp_path / "joints.json"
    path.write_text(json.dumps([frame.joints_m.ravel().tolist() for frame in simulate_joint_swipe(-1)]))
    script = """
    const publisher = await client.publish("node", { kind: "joints", layout: "shrec22", lossless: true });
    JSON.parse(readFileSync(process.argv[2])).forEach((frame, index) => publisher.send(frame, index / 30));
    publisher.end();
    for await (const message of publisher) if (message.type === "gesture") console.log(message.label);
    """
    assert run_script(script, server.url, path) == ["swipe_right"]


@pytest.mark.parametrize("hello", [{"kind": "points"}, {"kind": "joints", "layout": "shrec22"}], ids=str)
def test_subscriber_receives_both_published_hands(server, hello):
    hand_m = simulate_joint_swipe(1)[0].joints_m
    if hello["kind"] == "points":
        hand_m = (hand_m + np.random.default_rng(0).normal(0, 0.004, (8, *hand_m.shape))).reshape(-1, 3)
    hands = [(hand_m + np.array([x_m, 0, 0])).round(4).ravel().tolist() for x_m in (-0.2, 0.2)]
    script = """
    const [hello, hands] = process.argv.slice(2).map((text) => JSON.parse(text));
    const subscription = client.subscribe(hello.kind, { hands: true });
    await subscription.next();
    const publisher = await client.publish(hello.kind, { ...hello, lossless: true });
    for (let index = 0; index < 15; index++) publisher.sendHands(hands, index / 15);
    for await (const message of subscription) {
      if (message.hands?.length !== 2) continue;
      for (const hand of message.hands) console.log(hand.position_m[0]);
      break;
    }
    publisher.close();
    """
    lines = run_script(script, server.url, json.dumps(hello), json.dumps(hands))
    assert sorted(map(float, lines)) == pytest.approx([-0.2, 0.2], abs=0.03)


def test_upload_returns_the_gestures(server, recording, labels):
    script = """
    const { events } = await client.recognize(new Blob([readFileSync(process.argv[2])]));
    for (const event of events) console.log(event.label);
    """
    assert run_script(script, server.url, recording) == labels


def test_settings_are_updated_and_reset(server):
    script = """
    await client.updateSettings("node-settings", { tilt: 20 });
    await client.updateSettings("node-settings", { tilt: 200 }).catch((error) => console.log(error.status));
    console.log((await client.getSettings("node-settings")).tilt);
    console.log((await client.resetSettings("node-settings")).tilt);
    """
    assert run_script(script, server.url) == ["422", "20", "0"]


def test_unknown_label_throws(server):
    script = "await client.gestures('node', { labels: ['wink'] }).next().catch((error) => console.log(`${error}`));"
    (line,) = run_script(script, server.url)
    assert re.match(r"ServerError: .*wink", line)


def test_missing_token_throws_and_does_not_retry():
    script = "await client.gestures().next().catch((error) => console.log(error.status, error.message));"
    with run_server(token="a-long-enough-test-token") as server:
        (line,) = run_script(script, server.url)
    assert re.match(r"403 .*token", line)


def test_subscriber_reconnects_and_reports_the_gap():
    script = """
    for await (const message of new Client(process.argv[1]).subscribe("camera")) {
      console.log(message.label ?? message.type);
      if (message.label) break;
    }
    """
    sources = {"camera": simulate_frames("tap", fps=15)}
    with ExitStack() as stack:
        with run_server() as first_server:
            process = stack.enter_context(start_node(script, first_server.url))
            assert process.stdout.readline() == "status\n"
        with run_server(sources, loop=True, port=urlsplit(first_server.url).port):
            lines = process.stdout.read().split()
    assert [line for line in lines if line != "status"] == ["disconnected", "gap", "tap"]


@pytest.mark.parametrize(
    ("interface_name", "model"),
    [
        *((name, getattr(messages, name)) for name in MESSAGE_TYPE_NAMES),
        ("Model", messages.ModelInfo),
        ("Preview", Preview),
        ("PreviewHand", PreviewHand),
        ("Recognition", UploadResult),
        ("Access", Access),
        ("Zone", Zone),
        ("RecognitionOptions", RecognitionOptions),
    ],
)
def test_type_declarations_have_the_fields_of_the_python_models(interface_name, model):
    declarations = (REPOSITORY_ROOT / "client/js/handcue.d.ts").read_text()
    (body,) = re.findall(rf"export interface {interface_name} {{\n(.*?)\n}}", declarations, re.DOTALL)
    assert set(re.findall(r"^  (\w+)\??:", body, re.MULTILINE)) == set(model.model_fields)
