"""Real targets for `handcue forward`: a UDP socket, an HTTP server, Mosquitto and an X server."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from threading import Thread

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from pythonosc.osc_message import OscMessage

from tests.support.processes import require_program, start_process, wait_until

TIMEOUT_S = 30


@contextmanager
def open_osc_receiver(port=0):
    """Yield HOST:PORT, and an iterator of the (address, arguments) that arrive there."""
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", port))
        receiver.settimeout(TIMEOUT_S)
        messages = map(OscMessage, iter(lambda: receiver.recv(2**16), None))
        yield f"127.0.0.1:{receiver.getsockname()[1]}", ((message.address, message.params) for message in messages)


@contextmanager
def run_webhook_receiver(port=0, status_code=204):
    """Yield a URL, and an iterator of the (path, content type, JSON body) of each POST to it."""
    requests = SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.put((self.path, self.headers["Content-Type"], body))
            self.send_response(status_code)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", iter(lambda: requests.get(timeout=TIMEOUT_S), None)
        finally:
            server.shutdown()


@contextmanager
def run_mosquitto(directory, port, *config_lines):
    """Run a broker on `port`. It admits anonymous clients unless there are `config_lines`."""
    config_path = directory / "mosquitto.conf"
    # Without `user`, Mosquitto drops root's privileges and cannot read `directory`.
    lines = ["user root", f"listener {port} 127.0.0.1", *(config_lines or ["allow_anonymous true"])]
    config_path.write_text("\n".join(lines) + "\n")

    def is_listening():
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return True

    with start_process(require_program("mosquitto"), "-c", config_path, stderr=subprocess.DEVNULL) as process:
        wait_until(is_listening)
        yield process


@contextmanager
def subscribe_mqtt(port, topic, configure_client=lambda client: None):
    """Yield an iterator of the (topic, payload) of each message, once the broker has confirmed the subscription."""
    messages, confirmations, client = SimpleQueue(), SimpleQueue(), Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: messages.put((message.topic, message.payload.decode()))
    client.on_subscribe = lambda *_: confirmations.put(True)
    configure_client(client)
    client.connect("127.0.0.1", port)
    client.subscribe(topic)
    client.loop_start()
    try:
        confirmations.get(timeout=TIMEOUT_S)
        yield iter(lambda: messages.get(timeout=TIMEOUT_S), None)
    finally:
        client.disconnect()


@contextmanager
def run_x_window():
    """Yield the environment of a new X server, and an iterator of the (key name, modifier mask) pressed in a window."""
    xvfb_command = [require_program("Xvfb"), "-displayfd", 1, "-screen", 0, "320x240x24", "-nolisten", "tcp"]
    with start_process(*xvfb_command, stderr=subprocess.DEVNULL) as xvfb:
        environment = os.environ | {"DISPLAY": f":{xvfb.stdout.readline().strip()}"}
        xev_command = ["stdbuf", "-oL", require_program("xev"), "-geometry", "320x240"]
        with start_process(*xev_command, env=environment) as xev:
            next(line for line in xev.stdout if line.startswith("Expose"))
            yield environment, _read_key_presses(xev.stdout)


def _read_key_presses(lines):
    for line in lines:
        if line.startswith("KeyPress"):
            match = re.search(r"state (\w+), keycode \d+ \(keysym \w+, (\w+)\)", next(lines) + next(lines))
            yield match[2], int(match[1], 16)
