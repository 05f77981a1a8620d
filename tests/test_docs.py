"""Checks the manual's snippets, commands and links."""

import re

import pytest

from handcue.client import DEFAULT_SERVER
from handcue.models.training.recipe import load_recipe
from handcue.streaming import save_recording
from tests.support.documentation import get_code_blocks, get_commands, parse_command, run_python_snippet
from tests.support.frames import simulate_frames
from tests.support.processes import REPOSITORY_ROOT, invoke_cli, start_node
from tests.support.servers import run_server

PAGES = {
    path.relative_to(REPOSITORY_ROOT).as_posix(): path.read_text("utf-8")
    for pattern in ("*.md", "docs/*.md", "results/*.md", "streaming/pretrained/*.md")
    for path in sorted(REPOSITORY_ROOT.glob(pattern))
}
# For each page, a pattern for the output of each of its Python snippets.
EXPECTED_OUTPUTS = {
    "README.md": [r"tap 0\.\d+"],
    "docs/clients.md": [r"tap", r"swipe_right\ntap\n\['swipe_right', 'tap'\]", r"tap", r"\w+ \d+", r"0\.7\nNone"],
    "docs/python.md": [
        r"swipe_right 0\.\d+\ntap 0\.\d+",
        r"lost",
        r"\[\(1, \(0\.5, 0\.5\), False\)\]",
        r"\(2, 10, 64, 32\)",
    ],
    "docs/skeletons.md": [r"found"],
}


@pytest.fixture(scope="module")
def server_url():
    with run_server({"camera": simulate_frames("tap", fps=15, pause_s=0.7)}, loop=True) as server:
        yield server.url


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if get_code_blocks(text, "python")])
def test_python_snippets_print_expected_output(page, server_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_recording(tmp_path / "wave.npz", simulate_frames("swipe_right", "tap", fps=15))
    for snippet, pattern in zip(get_code_blocks(PAGES[page], "python"), EXPECTED_OUTPUTS[page], strict=True):
        assert re.fullmatch(pattern, run_python_snippet(snippet, server_url)), snippet


def test_javascript_snippet_prints_gesture(server_url):
    snippet = get_code_blocks(PAGES["docs/javascript.md"], "js")[0]
    with start_node(snippet.partition("\n")[2].replace(DEFAULT_SERVER, server_url)) as process:
        assert process.stdout.read() == "tap\n"


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if get_commands(text)])
def test_commands_parse_and_name_existing_recipes(page):
    for arguments in get_commands(PAGES[page]):
        values = parse_command(arguments)
        if values.get("recipe") and not values["recipe"].endswith(".toml"):
            assert load_recipe(values["recipe"]).epochs > 0


def test_commands_on_simulated_recording_run(server_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    extra_arguments = {
        "simulate": [],
        "recognize": [],
        "publish": ["--server", server_url],
        "bench": ["--server", server_url, "--clients", 1, "--seconds", 0.5, "--max-p99-ms", 1e9],
    }
    command_names = []
    for name, *arguments in get_commands(PAGES["docs/recordings.md"] + PAGES["docs/performance.md"]):
        if name in extra_arguments and "wave.npz" in arguments:
            result = invoke_cli(name, *arguments, *extra_arguments[name])
            assert result.exit_code == 0, result.stderr
            command_names.append(name)
    assert set(command_names) == extra_arguments.keys()


def test_links_name_existing_files_and_headings():
    broken_links = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (REPOSITORY_ROOT / page).parent / path if path else REPOSITORY_ROOT / page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page}: {path}#{anchor}")
    assert not broken_links, "\n".join(broken_links)


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
