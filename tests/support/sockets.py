"""Raw WebSocket access to a server, for tests of the wire protocol."""

import json
from itertools import count

import httpx
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

from handcue.streaming.protocol import codec

END = '{"type": "end"}'
# Describes the frames of `simulate_frames`.
DEPTH_HELLO = {
    "type": "hello",
    "kind": "depth",
    "width": 320,
    "height": 240,
    "intrinsics": [230, 230, 160, 120],
    "depth_scale": 0.001,
    "lossless": True,
}
_stream_numbers = count()


def create_stream_name():
    """Return a name that no other test uses on a shared server."""
    return f"stream{next(_stream_numbers)}"


def format_hello(**changes):
    """Return `DEPTH_HELLO` as JSON, with `changes`. None removes a field."""
    return json.dumps({key: value for key, value in (DEPTH_HELLO | changes).items() if value is not None})


def open_socket(server, path, **options):
    return connect(f"{server.url.replace('http', 'ws')}/v1/streams/{path}", compression=None, max_queue=None, **options)


def receive_messages(socket):
    """Yield the socket's JSON messages as dicts."""
    while True:
        yield json.loads(socket.recv(30))


def send_frames(socket, frames):
    for frame in frames:
        socket.send(codec.encode_frame(frame))


def get_metrics(server):
    """Return a dict from (sample name, *label values) to the sample's value."""
    text = httpx.get(f"{server.url}/metrics", params={"token": server.token}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}
