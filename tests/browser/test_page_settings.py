"""The page's controls for a stream's settings."""

import httpx
import pytest

from tests.browser.simulated_camera import publish_person
from tests.support.processes import wait_until

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra").expect


@pytest.fixture
def settings_url(server, stream):
    return f"{server.url}/v1/streams/{stream}/settings"


@pytest.fixture
def page(page, server, stream):
    page.goto(f"{server.url}/?stream={stream}")
    expect(page.get_by_role("slider").first).to_be_visible()
    return page


def wait_for_setting(settings_url, name, expected_value):
    wait_until(lambda: httpx.get(settings_url).json()[name] == expected_value)


def drag_on_picture(page, start, end):
    """`start` and `end` are (x, y) fractions of the picture."""
    box = page.locator("#picture").bounding_box()
    for (x, y), finish_move in (start, page.mouse.down), (end, page.mouse.up):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        finish_move()


def test_dragged_region_excludes_the_hand_until_it_is_moved_over_it(page, server, stream, settings_url):
    status_line = page.locator("header [role=status]")
    with publish_person(server, stream):
        expect(page.locator("#fps")).to_have_text("15 fps")
        # In mirror view the hand is right of the centre.
        drag_on_picture(page, (0.05, 0.1), (0.35, 0.9))
        expect(status_line).to_contain_text("Raise a hand")
        assert httpx.get(settings_url).json()["roi"] == pytest.approx([208, 24, 96, 192], abs=1)
        drag_on_picture(page, (0.2, 0.5), (0.63, 0.5))
        expect(status_line).to_contain_text("Hand found")
        page.get_by_text("Clear region").click()
        wait_for_setting(settings_url, "roi", None)


def test_range_slider_takes_effect_on_a_running_stream(page, server, stream):
    with publish_person(server, stream):
        expect(page.locator("header [role=status]")).to_contain_text("Hand found")
        page.locator("[name=far]").fill("0.4")
        expect(page.locator("header [role=status]")).to_contain_text("Too far")


def test_controls_are_sent_and_reset(page, settings_url):
    initial_settings = httpx.get(settings_url).json()
    labels = page.locator("#scores input").evaluate_all("boxes => boxes.map((box) => box.value)")
    page.locator("[name=tilt]").fill("25")
    page.locator("[name=threshold]").fill("0.85")
    page.get_by_role("checkbox", name="tap").uncheck()
    wait_for_setting(settings_url, "labels", [label for label in labels if label != "tap"])
    assert httpx.get(settings_url).json().items() >= {"tilt": 25, "threshold": 0.85}.items()
    page.get_by_text("Reset all").click()
    expect(page.get_by_role("checkbox", name="tap")).to_be_checked()
    assert httpx.get(settings_url).json() == initial_settings


def test_threshold_slider_keeps_the_thresholds_of_single_labels(page, settings_url):
    httpx.put(settings_url, json={"threshold": "0.3,tap=0.9"}).raise_for_status()
    expect(page.locator("[name=threshold]")).to_have_value("0.3")
    page.locator("[name=threshold]").fill("0.7")
    wait_for_setting(settings_url, "threshold", {"*": 0.7, "tap": 0.9})


def test_invalid_value_shows_the_error_and_changes_nothing(page, settings_url):
    initial_settings = httpx.get(settings_url).json()
    page.locator("[name=near]").fill("3")
    expect(page.locator("#settings-error")).to_contain_text("range_m")
    expect(page.locator("[name=near]")).to_have_value(str(initial_settings["range_m"][0]))
    assert httpx.get(settings_url).json() == initial_settings
