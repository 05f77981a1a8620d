"""`attachPointer` on an ordinary page, driven by exact messages. test_examples.py drives it from depth frames."""

import pytest

from tests.browser.network import serve_directory
from tests.support.processes import REPOSITORY_ROOT

# The viewport is 1000 x 700. The elements fill it in rows of 100 px, from the top.
PAGE_HTML = """<!doctype html>
<style>
  body { margin: 0; height: 3000px; }
  body > :not(dialog) { display: block; box-sizing: border-box; width: 100%; height: 100px; margin: 0; }
  #button:hover { color: rgb(1, 2, 3); }
  @media screen { .md\\:hover\\:red:hover { color: rgb(4, 5, 6); } }
</style>
<button id="button">Button</button>
<input id="slider" type="range" min="-50" max="50" style="height: 20px; margin: 40px 0">
<div id="list" style="overflow-y: auto"><button style="width: 100%; height: 900px">Item</button></div>
<div id="handle" class="md:hover:red" onpointerdown="this.setPointerCapture(event.pointerId)"></div>
<button id="disabled" disabled><span style="display: block; height: 90px">Disabled</span></button>
<div id="canvas" style="touch-action: none"></div>
<dialog><button id="dialog-button" style="width: 300px; height: 300px">Close</button></dialog>
"""
ROW_BY_ID = {"button": 0, "slider": 1, "list": 2, "handle": 3, "disabled": 4, "canvas": 5, "body": 6}
ATTACH_POINTER = """async () => {
  const { attachPointer } = await import("/handcue.js");
  let deliver;
  const client = {
    async *subscribe(stream, { signal }) {
      signal.onabort = () => deliver();
      for (let message; (message = await new Promise((resolve) => (deliver = resolve))); ) yield message;
    },
  };
  window.sendMessage = (message) => (deliver(message), new Promise((resolve) => setTimeout(resolve)));
  window.detach = attachPointer(document.body, { client });
  window.events = [];
  for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel", "mouseup", "click", "change"]) {
    document.addEventListener(type, ({ target }) => events.push(`${type} ${target.id}`));
  }
}"""


@pytest.fixture(scope="module")
def site_url():
    with serve_directory(REPOSITORY_ROOT / "client/js") as site:
        yield f"http://127.0.0.1:{site.server_port}"


@pytest.fixture
def page(page, site_url):
    page.goto(site_url)
    page.set_content(PAGE_HTML)
    page.evaluate(ATTACH_POINTER)
    return page


def locate_row(element_id, x=0.5):
    return [x, (ROW_BY_ID[element_id] + 0.5) / 7]


def create_hand(pointer, hand_id=1, engaged=True):
    return {"hand_id": hand_id, "pointer": pointer, "progress": 0, "engaged": engaged}


def create_hands_message(*hands):
    return {"type": "hands", "hands": hands}


def create_pointer_message(action, pointer, hand_id=1):
    return {"type": "pointer", "hand_id": hand_id, "action": action, "pointer": pointer}


def create_drag_messages(start, end):
    """Return the messages of a press at `start` that moves to `end` and is not released."""
    hands_at_start, hands_at_end = (create_hands_message(create_hand(pointer)) for pointer in (start, end))
    return [hands_at_start, create_pointer_message("down", start), hands_at_end]


def send_messages(page, *messages):
    """Deliver `messages` in one call, and return the DOM events since the page loaded."""
    return page.evaluate(
        "async (messages) => { for (const m of messages) await sendMessage(m); return events }", messages
    )


def drag_and_release(page, start, end):
    return send_messages(page, *create_drag_messages(start, end), create_pointer_message("up", end))


def test_press_and_release_clicks_and_focuses(page):
    events = drag_and_release(page, locate_row("button"), locate_row("button", x=0.51))
    assert [event for event in events if "move" not in event] == [
        f"{event_type} button" for event_type in ("pointerdown", "pointerup", "mouseup", "click")
    ]
    assert page.evaluate("document.activeElement.id") == "button"


def test_disabled_button_is_not_clicked(page):
    events = drag_and_release(page, locate_row("disabled"), locate_row("disabled"))
    assert not [event for event in events if event.startswith("click")]


@pytest.mark.parametrize(("element_id", "expected_color"), [("button", "rgb(1, 2, 3)"), ("handle", "rgb(4, 5, 6)")])
def test_hover_rules_apply_under_the_pointer_only(page, element_id, expected_color):
    get_color = """async (message) => {
      await sendMessage(message);
      return getComputedStyle(document.getElementById("%s")).color;
    }"""
    colors = [
        page.evaluate(get_color % element_id, create_hands_message(create_hand(locate_row(row_id))))
        for row_id in (element_id, "body")
    ]
    assert colors == [expected_color, "rgb(0, 0, 0)"]


def test_slider_follows_a_drag_that_leaves_it(page):
    events = drag_and_release(page, locate_row("slider", x=0.1), locate_row("handle", x=0.745))
    assert (page.input_value("#slider"), events.count("change slider")) == ("25", 1)


@pytest.mark.parametrize(("element_id", "expected_offsets"), [("list", [200, 0]), ("body", [0, 200])])
def test_drag_scrolls_the_nearest_container_without_clicking(page, element_id, expected_offsets):
    x, y = locate_row(element_id)
    events = drag_and_release(page, [x, y], [x, y - 2 / 7])
    assert page.evaluate("[list.scrollTop, scrollY]") == pytest.approx(expected_offsets, abs=1)
    assert not [event for event in events if event.startswith("click")]


def test_touch_action_none_prevents_scrolling(page):
    events = drag_and_release(page, locate_row("canvas"), locate_row("button"))
    assert (page.evaluate("scrollY"), "pointerup button" in events) == (0, True)


def test_locked_page_does_not_scroll(page):
    page.evaluate("document.body.style.overflow = 'hidden'")
    drag_and_release(page, locate_row("body"), locate_row("button"))
    assert page.evaluate("scrollY") == 0


def test_pointer_capture_retargets_a_drag(page):
    events = drag_and_release(page, locate_row("handle"), locate_row("button"))
    assert events[1:4] == ["pointerdown handle", "pointermove handle", "pointerup handle"]


@pytest.mark.parametrize(
    "message",
    [
        create_pointer_message("cancel", locate_row("button")),
        create_hands_message(),
        create_hands_message(create_hand(locate_row("button"), engaged=False)),
        {"type": "disconnected"},
    ],
    ids=["cancel", "hand lost", "disengaged", "disconnected"],
)
def test_interrupted_press_is_cancelled_without_a_click(page, message):
    pointer = locate_row("button")
    events = send_messages(
        page, *create_drag_messages(pointer, pointer), message, create_pointer_message("up", pointer)
    )
    assert events[1:] == ["pointerdown button", "pointercancel button", "mouseup button"]
    assert page.locator("[data-handcue-active]").count() == 0


@pytest.mark.parametrize("script", ["/* No further message arrives. */", "detach()"])
def test_silence_or_detach_cancels_and_removes_the_cursor(page, script):
    send_messages(page, *create_drag_messages(locate_row("button"), locate_row("button")))
    page.evaluate(script)
    page.wait_for_function("events.includes('pointercancel button')")
    assert page.locator(".handcue-cursor, [data-handcue-hover]").count() == 0


def test_later_hand_does_not_move_or_press(page):
    other_pointer = locate_row("handle")
    both_hands = create_hands_message(create_hand(other_pointer, hand_id=2), create_hand(locate_row("button")))
    first_hand = create_hands_message(create_hand(locate_row("button")))
    events = send_messages(page, first_hand, both_hands, create_pointer_message("down", other_pointer, hand_id=2))
    assert events == ["pointermove button"]


def test_modal_dialog_is_clickable(page):
    page.evaluate("document.querySelector('dialog').showModal()")
    assert drag_and_release(page, [0.5, 0.5], [0.5, 0.5])[-1] == "click dialog-button"
