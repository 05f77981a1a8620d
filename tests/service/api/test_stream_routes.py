import httpx
import pytest

from handcue.client import Client, ServerError
from handcue.streaming import InputError, Zone
from handcue.streaming.core.recognition_options import RecognitionOptions
from handcue.streaming.inference.bundle import list_shipped_bundles
from handcue.streaming.protocol import codec
from tests.support.frames import simulate_joint_swipe
from tests.support.messages import get_labels, read_until
from tests.support.servers import run_server
from tests.support.sockets import END, create_stream_name, format_hello, open_socket, receive_messages, send_frames


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = RecognitionOptions(max_hands=3)
    with run_server(state_dir=tmp_path_factory.mktemp("state"), options=options) as running_server:
        yield running_server


@pytest.fixture
def name():
    return create_stream_name()


def request_settings(server, name, method="GET", **changes):
    return httpx.request(method, f"{server.url}/v1/streams/{name}/settings", json=changes or None)


def test_the_default_model_is_listed_first(server):
    names = [model["name"] for model in httpx.get(f"{server.url}/v1/models").json()]
    assert (names[0], sorted(names)) == ("default", list_shipped_bundles())


def test_a_stream_reports_its_model_and_joints_have_no_default_range(server, name):
    with open_socket(server, f"{name}/publish") as socket:
        socket.send(codec.create_hello(simulate_joint_swipe(1)[0]).model_dump_json())
        socket.recv(30)
        assert httpx.get(f"{server.url}/v1/streams/{name}/model").json()["name"] == "skeleton"
        assert request_settings(server, name).json()["range_m"] is None


def test_put_merges_and_null_restores_the_server_default(server, name):
    defaults = request_settings(server, name).json()
    assert (defaults["range_m"], defaults["max_hands"]) == ([0.15, 1.3], 3)
    request_settings(server, name, "PUT", max_hands=1, tilt=20)
    response = request_settings(server, name, "PUT", max_hands=None, threshold={"tap": 0.8})
    assert (
        response.json() == request_settings(server, name).json() == defaults | {"tilt": 20, "threshold": {"tap": 0.8}}
    )
    assert request_settings(server, name, "DELETE").json() == defaults


def test_the_result_of_get_is_valid_for_put(server, name):
    settings = request_settings(server, name).json()
    assert request_settings(server, name, "PUT", **settings).json() == settings


def test_settings_override_the_hello_and_apply_to_the_running_stream(server, name, frames, labels):
    with open_socket(server, f"{name}/publish") as socket:
        socket.send(format_hello(labels=["swipe_up"]))
        for changes, expected_labels in [
            ({"tilt": 0}, ["swipe_up"]),
            ({"labels": labels}, labels),
            ({"range_m": [1.5, 2]}, []),
            ({"range_m": None, "labels": ["grab"]}, ["grab"]),
        ]:
            request_settings(server, name, "PUT", **changes).raise_for_status()
            send_frames(socket, frames)
            socket.send(END)
            assert get_labels(read_until(receive_messages(socket), type="done")) == expected_labels


def test_a_tracking_client_gets_ready_again(server, name):
    with open_socket(server, f"{name}/publish") as socket:
        socket.send('{"type": "hello", "kind": "points", "tracked": true}')
        socket.recv(30)
        request_settings(server, name, "PUT", tilt=30, max_hands=1)
        ready = next(receive_messages(socket))
    assert (ready["zone"]["tilt"], ready["options"]["max_hands"]) == (30, 1)


@pytest.mark.parametrize(
    ("changes", "expected_cause"),
    [
        ({"threshold": 5}, "threshold"),
        ({"range_m": [2, 1]}, "range_m"),
        ({"labels": ["wave"]}, "'wave'"),
        ({"wake": "wave"}, "'wave'"),
        ({"treshold": None}, "'treshold' is not one of"),
        ({"roi": [900, 0, 10, 10]}, "outside the 320x240"),
    ],
)
def test_an_invalid_value_changes_nothing(server, name, frames, changes, expected_cause):
    with open_socket(server, f"{name}/publish") as socket:
        socket.send(format_hello())
        send_frames(socket, frames[:1])
        read_until(receive_messages(socket), source="live")
        settings = request_settings(server, name).json()
        response = request_settings(server, name, "PUT", tilt=5, **changes)
        assert response.status_code == 422
        assert expected_cause in response.json()["detail"]
        assert request_settings(server, name).json() == settings
        send_frames(socket, frames[1:10])
        socket.send(END)
        read_until(receive_messages(socket), type="done")


def test_an_unknown_label_is_refused_without_a_publisher(server, name):
    assert request_settings(server, name, "PUT", labels=["wave"]).status_code == 422


def test_settings_survive_a_restart(tmp_path, frames):
    with run_server(state_dir=tmp_path) as server:
        request_settings(server, "desk", "PUT", labels=["grab"])
    with run_server(state_dir=tmp_path) as server:
        assert get_labels(Client(server.url).publish("desk", frames)) == ["grab"]


def test_stored_settings_that_do_not_fit_the_model_are_named(tmp_path, frames):
    (tmp_path / "streams.json").write_text('{"desk": {"labels": ["wave"]}}')
    with run_server(state_dir=tmp_path) as server, pytest.raises(ServerError, match="DELETE /v1/streams/desk/settings"):
        next(Client(server.url).publish("desk", frames))


def test_a_damaged_settings_file_stops_the_start(tmp_path):
    (tmp_path / "streams.json").write_text("{")
    with pytest.raises(InputError, match=r"streams\.json is damaged"), run_server(state_dir=tmp_path):
        pass


def test_the_camera_fields_apply_only_to_the_servers_own_sources(frames, labels, recording):
    zone = Zone(rotate=180, roi=(0, 0, 20, 20), tilt=60, range_m=(0.2, 1.0))
    with run_server({"own": frames[:2]}, zone=zone) as server:
        assert request_settings(server, "own").json().items() >= zone.model_dump(mode="json").items()
        assert request_settings(server, "remote").json()["range_m"] == [0.2, 1.0]
        assert get_labels(Client(server.url).recognize(recording).events) == labels
        for send in "depth", "points":
            assert get_labels(Client(server.url).publish("remote", frames, send=send)) == labels
