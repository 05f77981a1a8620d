import shutil
import uuid

import pytest

from tests.support.servers import run_server

# A "+" is what a link most easily corrupts.
TOKEN = "a+long+enough+test+token"
# Without --disable-gpu, Chromium emulates a GPU, which costs more CPU time than drawing directly.
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-gpu"]


# Not session scope: Playwright keeps an event loop running, which would break `asyncio.run` in later tests.
@pytest.fixture(scope="package")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra")
    if not (chromium := shutil.which("google-chrome") or shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    sync_api.expect.set_options(timeout=20_000)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def browser_context(browser):
    return browser.new_context(reduced_motion="reduce", viewport={"width": 1000, "height": 700})


@pytest.fixture
def page(browser_context):
    """A tab that fails the test on an uncaught exception, or on a request to another host."""
    page, errors = browser_context.new_page(), []
    local_prefixes = ("http://127.0.0.1", "data:", "file:")
    page.on("pageerror", errors.append)
    page.on("request", lambda request: request.url.startswith(local_prefixes) or errors.append(request))
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="package")
def token_server():
    with run_server(token=TOKEN) as server:
        yield server


@pytest.fixture
def stream():
    """A stream name that no other test uses, since the server stores settings by name."""
    return f"stream-{uuid.uuid4().hex[:6]}"
