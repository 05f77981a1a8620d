"""Extraction and execution of the code blocks in Markdown pages."""

import re
import shlex
from contextlib import suppress

from typer.main import get_command

from handcue.client import DEFAULT_SERVER
from handcue.service.cli import app


class _FirstOutput(BaseException):
    """Ends a snippet that would subscribe forever."""


def get_code_blocks(markdown, language):
    return re.findall(rf"```{language}\n(.*?)```", markdown, re.DOTALL)


def get_commands(markdown):
    """Return the arguments of each `handcue` command in the shell blocks of `markdown`."""
    script = "".join(get_code_blocks(markdown, "sh")).replace("\\\n", "")
    command_lines = re.findall(r"(?:^|&& |^uv run (?:--extra \w+ )*)handcue ([^|&>\n]*)", script, re.MULTILINE)
    return [shlex.split(command_line, comments=True) for command_line in command_lines]


def parse_command(arguments):
    """Return the parameter values of a `handcue` command without running it. Raises on a usage error."""
    group = get_command(app)
    name, command, remaining_arguments = group.resolve_command(group.context_class(group), list(arguments))
    return command.make_context(name, remaining_arguments).params


def run_python_snippet(snippet, server_url):
    """Run `snippet` against `server_url` and return what it prints. A subscriber is stopped at its first line."""
    lines = []

    def record_line(*values, **_):
        lines.append(" ".join(map(str, values)))
        if re.search(r"\.(gestures|subscribe)\(", snippet):
            raise _FirstOutput

    with suppress(_FirstOutput):
        exec(snippet.replace(DEFAULT_SERVER, server_url), {"__name__": "__main__", "print": record_line})
    return "\n".join(lines)
