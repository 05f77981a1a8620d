"""The page's live view, and its behaviour under faults."""

import re

import httpx
import numpy as np
import pytest
from websockets.sync.client import connect

from handcue.service.api.tokens import derive_read_only_token
from handcue.streaming import JointsFrame
from tests.browser.conftest import TOKEN
from tests.browser.network import run_proxy
from tests.browser.simulated_camera import CLOSED_FINGERS, FPS, SimulatedPerson, publish_frames, publish_person
from tests.support.processes import wait_until
from tests.support.servers import run_server

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra").expect

# The x of each colored (not gray) pixel of a canvas, as a fraction of its width.
LIST_COLORED_COLUMNS = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height), columns = new Set();
  for (let index = 0; index < data.length; index += 4) {
    if (Math.abs(data[index + 1] - data[index]) > 40) columns.add(((index / 4) % canvas.width) / canvas.width);
  }
  return [...columns];
}"""
HAS_SCORES = "[...document.querySelectorAll('progress')].some((bar) => bar.value > 0)"


def list_colored_columns(page, selector):
    return page.locator(selector).first.evaluate(LIST_COLORED_COLUMNS)


def expect_status(page, text):
    expect(page.locator("header [role=status]")).to_contain_text(text)


def expect_cleared_view(page):
    page.wait_for_function(f"() => !{HAS_SCORES}")
    expect(page.locator("#fps")).to_have_text("–")  # noqa: RUF001
    assert list_colored_columns(page, "#picture") == []
    expect(page.locator("#hands li")).to_have_count(0)


def wait_for_marked_hand(page):
    page.wait_for_function(f"() => {HAS_SCORES}")
    wait_until(lambda: list_colored_columns(page, "#picture"))


def test_live_stream_is_selected_and_its_gesture_is_shown(page, server, stream):
    with publish_person(server, stream) as person:
        page.goto(server.url)
        wait_for_marked_hand(page)
        person.perform_gesture("swipe_right")
        expect(page.locator("#timeline li").first).to_contain_text("swipe right")
        expect(page.locator("#fps")).to_have_text("15 fps")
        assert page.input_value("#stream") == stream
        assert list_colored_columns(page, "#hands canvas")


def test_every_hand_has_its_pose_and_pointer(page, server, stream):
    with publish_person(server, stream) as person:
        page.goto(f"{server.url}/?stream={stream}")
        wait_for_marked_hand(page)
        person.hand_count = 2
        person.move_hand(0.6, right=0.08)
        person.move_hand(0.3)
        person.move_hand(0.3, **CLOSED_FINGERS)
        expect(page.locator("#hands .pose")).to_have_text(["fist", "open palm"])
        expect(page.locator("#pointers span")).to_have_class(["pressed", ""])
        percents = page.locator("#pointers span").evaluate_all("spans => spans.map((span) => span.style.left)")
    assert [float(percent[:-1]) for percent in percents] == pytest.approx([70, 50], abs=6)


def test_webcam_landmarks_are_drawn_in_mirror_view(page, server, stream):
    fingers = [(0.14 + 0.03 * finger, 0.6 - 0.06 * joint, 0) for finger in range(5) for joint in range(4)]
    landmarks = np.array([(0.2, 0.8, 0), *fingers])

    def create_frame(sequence):
        return JointsFrame.from_mediapipe(landmarks, (1280, 720), sequence / FPS, sequence)

    with publish_frames(server, stream, create_frame, model="skeleton"):
        page.goto(f"{server.url}/?stream={stream}")
        columns = wait_until(lambda: list_colored_columns(page, "#picture"))
        assert page.evaluate("picture.width / picture.height") == 1280 / 720
        expect(page.locator("#settings")).to_contain_text("no limit")
    assert (min(columns), max(columns)) == pytest.approx((0.74, 0.86), abs=0.03)


def test_slow_link_skips_to_the_newest_picture(page, server, stream):
    page.add_init_script("""
      const { decode } = HTMLImageElement.prototype;
      window.pictureCount = 0;
      HTMLImageElement.prototype.decode = function () { return pictureCount++, decode.call(this); };
    """)
    with run_proxy(server) as proxy, publish_person(server, stream) as person:
        page.goto(f"{proxy.url}/?stream={stream}")
        wait_for_marked_hand(page)
        proxy.bytes_per_s = 30_000
        person.move_hand(1.5)
        person.hand_count = 0
        wait_until(lambda: '"found"' not in httpx.get(f"{server.url}/v1/streams").text)
        initial_count = page.evaluate("pictureCount")
        wait_until(lambda: not list_colored_columns(page, "#picture"))
        assert page.evaluate("pictureCount") - initial_count <= 3


def test_lost_camera_stays_selected_and_recovers(page, server, stream):
    with publish_person(server, stream):
        page.goto(server.url)
        wait_for_marked_hand(page)
    expect_status(page, "lost")
    expect_cleared_view(page)
    with publish_person(server, "other"):
        expect(page.locator("#stream option")).to_have_text(["other", stream])
        assert page.input_value("#stream") == stream
    with publish_person(server, stream):
        expect_status(page, "Hand found")
        wait_for_marked_hand(page)


def test_switching_streams_clears_the_view(page, server, stream):
    with publish_person(server, stream):
        page.goto(f"{server.url}/?stream=idle")
        page.select_option("#stream", stream)
        wait_for_marked_hand(page)
        # The picker drops `idle` at its next update, so the option is added back.
        page.evaluate("""() => {
          stream.add(new Option("idle", "idle", false, true));
          stream.dispatchEvent(new Event("change"));
        }""")
        expect_status(page, "Waiting for a")
        expect_cleared_view(page)


def test_scores_are_cleared_when_the_hand_leaves(page, server, stream):
    with publish_person(server, stream) as person:
        page.goto(f"{server.url}/?stream={stream}")
        wait_for_marked_hand(page)
        person.hand_count = 0
        expect_status(page, "Raise a hand")
        assert not page.evaluate(HAS_SCORES)


def test_disconnect_clears_the_view_and_marks_the_timeline(page, server, stream):
    with run_proxy(server) as proxy, publish_person(server, stream):
        page.goto(f"{proxy.url}/?stream={stream}")
        wait_for_marked_hand(page)
        proxy.go_offline()
        expect_cleared_view(page)
        expect_status(page, "Cannot reach the server")
        proxy.is_online = True
        expect(page.locator("#timeline li")).to_contain_text("gestures may be missing")


def test_picker_omits_a_stream_that_has_only_subscribers(page, server, stream):
    with connect(f"{server.url.replace('http', 'ws')}/v1/streams/dead/events"), publish_person(server, stream):
        page.goto(f"{server.url}/?stream=idle")
        expect(page.locator("#stream option")).to_have_text(["idle", stream])


def test_timeline_scrolls_back_and_resumes(page, server, stream):
    page.goto(f"{server.url}/?stream={stream}")
    expect_status(page, "Waiting for a")
    gesture = {"label": "tap", "confidence": 0.9, "start": 0, "end": 1, "time": 1}
    page.evaluate("async (gesture) => (await import('/static/timeline.js')).addLiveGesture(gesture)", gesture)
    item = page.locator("#timeline li")
    page.locator("#timeline").hover()
    expect(item).to_be_in_viewport()
    page.evaluate("{ const { now } = Date; Date.now = () => now() + 120_000; }")
    expect(item).not_to_be_in_viewport()
    page.mouse.wheel(-10_000, 0)
    expect(item).to_be_in_viewport()
    page.get_by_text("Back to live").click()
    expect(item).not_to_be_in_viewport()


def test_full_server_is_named_as_the_cause(page):
    with run_server(max_subscribers=1) as server, connect(f"{server.url.replace('http', 'ws')}/v1/streams/a/events"):
        page.goto(server.url)
        expect_status(page, "limit of 1 subscribers")


def test_invalid_stream_name_is_named_as_the_cause(page, server):
    page.goto(f"{server.url}/?stream=front/door")
    expect_status(page, "64 letters")


def test_distant_person_is_told_to_move_closer(page, server, stream):
    with publish_person(server, stream, distance_m=2.2):
        page.goto(f"{server.url}/?stream={stream}")
        expect_status(page, "Too far")


def test_looping_file_keeps_one_status(page):
    frames = list(map(SimulatedPerson().render_frame, range(8)))
    with run_server({"camera": frames}, loop=True) as server:
        page.goto(server.url)
        expect_status(page, "Hand found")
        texts = page.locator("header [role=status]").evaluate("""async (line) => {
          const texts = new Set([line.textContent]);
          new MutationObserver(() => texts.add(line.textContent)).observe(line, { childList: true });
          await new Promise((resolve) => setTimeout(resolve, 1500));
          return [...texts];
        }""")
    assert texts == ["Hand found. Try a gesture"]


@pytest.mark.parametrize("path", ["static/dom.js", "v1/access", "v1/models", "static/gallery.json"])
def test_request_that_fails_during_load_is_retried(page, server, path):
    page.route(f"**/{path}", lambda route: route.abort(), times=1)
    page.goto(server.url)
    expect(page.locator("#gallery canvas")).to_have_count(14)


def test_page_asks_for_the_token_until_it_is_right(page, token_server):
    page.goto(f"{token_server.url}/?token=outdated")
    expect(page.get_by_text("The token is wrong")).to_be_visible()
    page.get_by_label("Token").fill(f" {TOKEN} ")
    page.keyboard.press("Enter")
    expect_status(page, "Waiting for a")
    assert "token" not in page.url


def test_link_without_a_token_shows_the_sign_in_form(page, token_server):
    page.goto(token_server.url)
    expect(page.get_by_label("Token")).to_be_focused()
    expect(page.get_by_text("The token is wrong")).to_be_hidden()


def test_plus_sign_in_the_link_is_part_of_the_token(page, token_server):
    page.goto(f"{token_server.url}/?token={TOKEN}")
    expect_status(page, "Waiting for a")
    expect(page.locator("#file")).to_be_visible()


def test_read_only_token_has_no_upload_or_settings(page, token_server):
    page.goto(f"{token_server.url}/?token={derive_read_only_token(TOKEN)}")
    expect(page.locator("#gallery canvas")).to_have_count(14)
    expect(page.get_by_text("A read-only token shows no picture")).to_be_visible()
    assert page.locator("[type=file]:visible, [type=range]:visible, #scores input:enabled").count() == 0


def test_gallery_has_distinct_captions_and_arrows(page, server):
    page.goto(server.url)
    cards = page.locator("#gallery li")
    expect(cards).to_have_count(14)
    assert len(set(cards.locator("small").all_inner_texts())) == 14
    assert len({arrows.inner_html() for arrows in cards.locator("svg:has(path)").all()}) == 14
    assert list_colored_columns(page, "#gallery canvas")


def test_layout_fits_a_phone(page, server, stream):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{server.url}/?stream={stream * 4}")
    expect(page.get_by_role("slider").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_colors_follow_dark_mode(page, server):
    page.goto(server.url)
    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(2\d\d,"))
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d,"))
