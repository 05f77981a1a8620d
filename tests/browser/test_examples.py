"""examples/kiosk and examples/slides, from simulated depth frames through a server."""

import re
from urllib.parse import urlsplit

import pytest

from tests.browser.conftest import TOKEN
from tests.browser.network import run_proxy, serve_directory
from tests.browser.simulated_camera import CLOSED_FINGERS, OPEN_FINGERS, publish_person
from tests.support.processes import REPOSITORY_ROOT

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra").expect

EXAMPLES = REPOSITORY_ROOT / "examples"
# The default pointer region, which is centred where the hand appears.
REGION_WIDTH_M, REGION_HEIGHT_M = 0.4, 0.3


@pytest.fixture(scope="module")
def site_url():
    with serve_directory(EXAMPLES) as site:
        yield f"http://127.0.0.1:{site.server_port}"


@pytest.fixture
def proxy(server):
    with run_proxy(server) as proxy:
        yield proxy


def point_at(person, locator, x_fraction=0.5):
    """Move the hand to where the documented mapping puts the pointer on `locator`, with no feedback from the page."""
    box, viewport = locator.bounding_box(), locator.page.viewport_size
    x = (box["x"] + x_fraction * box["width"]) / viewport["width"]
    y = (box["y"] + box["height"] / 2) / viewport["height"]
    person.move_hand(1.0, right=(x - 0.5) * REGION_WIDTH_M, up=(0.5 - y) * REGION_HEIGHT_M)
    person.move_hand(0.3)


def press(person, page):
    person.move_hand(0.3, **CLOSED_FINGERS)
    expect(page.locator("html")).to_have_attribute("data-handcue-active", "")


def test_hand_selects_a_tile_and_drags_the_slider(page, site_url, server):
    page.goto(f"{site_url}/kiosk/?port={urlsplit(server.url).port}")
    with publish_person(server, "camera") as person:
        page.locator(".handcue-cursor").wait_for()
        point_at(person, page.get_by_text("Green tea"))
        press(person, page)
        person.move_hand(0.3, **OPEN_FINGERS)
        expect(page.get_by_label("Green tea")).to_be_checked()

        slider = page.get_by_role("slider")
        thumb_fraction = slider.evaluate("slider => slider.clientHeight / slider.clientWidth")
        point_at(person, slider, thumb_fraction / 2 + 0.2 * (1 - thumb_fraction))
        press(person, page)
        point_at(person, slider, thumb_fraction / 2 + 0.8 * (1 - thumb_fraction))
        person.move_hand(0.3, **OPEN_FINGERS)
        expect(page.locator("[data-handcue-active]")).to_have_count(0)
    expect(page.locator("[name=order]")).to_have_text("Green tea, sweetness 8")
    expect(page.get_by_text("Page 1 of 3")).to_be_visible()


@pytest.mark.parametrize("lost_part", ["hand", "connection"])
def test_loss_during_a_press_selects_nothing(page, site_url, server, proxy, lost_part):
    page.goto(f"{site_url}/kiosk/?port={proxy.port}")
    with publish_person(server, "camera") as person:
        page.locator(".handcue-cursor").wait_for()
        point_at(person, page.get_by_text("Latte"))
        press(person, page)
        expect(page.get_by_text("Latte")).to_have_attribute("data-handcue-active", "")
        if lost_part == "hand":
            person.hand_count = 0
        else:
            proxy.go_offline()
        expect(page.locator(".handcue-cursor, [data-handcue-active]")).to_have_count(0)
    expect(page.get_by_label("Latte")).not_to_be_checked()


@pytest.mark.parametrize(
    ("example", "label", "expected_text"),
    [("kiosk", "swipe_left", "Add extras"), ("slides", "swipe_right", "Swipe left to go back")],
)
def test_example_opened_before_the_server_follows_a_swipe(page, site_url, server, proxy, example, label, expected_text):
    proxy.go_offline()
    page.goto(f"{site_url}/{example}/?port={proxy.port}")
    expect(page.get_by_role("status").last).to_contain_text("Waiting for the server")
    proxy.is_online = True
    expect(page.get_by_role("status").last).to_contain_text("Camera")
    expect(page.get_by_text(expected_text)).to_be_hidden()
    with publish_person(server, "camera") as person:
        person.perform_gesture(label)
        expect(page.get_by_text(expected_text)).to_be_visible()


@pytest.mark.parametrize(("token", "expected_text"), [(TOKEN, "Camera waiting"), ("wrong", re.compile("token"))])
def test_slides_use_the_token_in_the_link(page, site_url, token_server, token, expected_text):
    page.goto(f"{site_url}/slides/?port={urlsplit(token_server.url).port}&token={token}")
    expect(page.get_by_role("status")).to_contain_text(expected_text)


def test_file_page_is_told_to_use_a_web_server(page, server):
    page.goto(f"{(EXAMPLES / 'slides/index.html').as_uri()}?port={urlsplit(server.url).port}")
    expect(page.get_by_role("status")).to_contain_text("http.server")


def test_refused_origin_names_allow_origin(page, site_url, server):
    page.goto(site_url)
    list_models = """async (url) => {
      const { Client } = await import(`${url}/static/handcue.js`);
      return new Client(url).models().catch((error) => error.message);
    }"""
    assert "--allow-origin" in page.evaluate(list_models, server.url)
