"""The `handcue` command. Only the module of the subcommand that runs is imported, to keep start-up time low."""

import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

from handcue.service.cli.option_groups import expand_option_groups

# Subcommand name -> ("module:function" in this package, summary for `handcue --help`).
COMMANDS = {
    "demo": ("serve:demo", "Serve a simulated camera and print its gestures."),
    "serve": ("serve:serve", "Run the server."),
    "recognize": ("recognize:recognize", "Print the gestures of a source, without a server."),
    "publish": ("publish:publish", "Send the frames of a source to a server."),
    "watch": ("watch:watch", "Print the gestures of a server's stream."),
    "forward": ("forward:forward", "Send a stream's events to OSC, a webhook, MQTT or the keyboard."),
    "record": ("record:record", "Save a source as a recording, or record examples of a gesture."),
    "simulate": ("record:simulate", "Write a recording of the simulated camera."),
    "bench": ("bench:bench", "Measure a server's latency under load."),
    "doctor": ("doctor:doctor", "Check the installation and the cameras."),
    "token": ("serve:token", "Print the server's access token."),
    "models": ("models:list_models", "List the shipped bundles."),
    "train": ("train:train", "Train a bundle on custom recordings or a public dataset."),
    "reproduce": ("reproduce:reproduce", "Train and score the rows of a paper's table."),
    "evaluate": ("evaluate:evaluate", "Score a bundle on labelled data."),
    "export": ("export:export", "Export a bundle's network for other runtimes."),
}


class _LazyGroup(TyperGroup):
    """Lists placeholder commands, and imports a command's module when the command line selects it."""

    def __init__(self, **attributes: Any) -> None:
        placeholders = [TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()]
        super().__init__(**{**attributes, "commands": placeholders})

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, remaining_args = super().resolve_command(ctx, args)
        module_name, function_name = COMMANDS[str(name)][0].split(":")
        command_app = typer.Typer(add_completion=False)
        function = getattr(import_module(f"{__name__}.{module_name}"), function_name)
        command_app.command(name)(expand_option_groups(function))
        return name, get_command(command_app), remaining_args

    def invoke(self, ctx: Any) -> Any:
        from handcue.client import ServerError
        from handcue.streaming.core.errors import InputError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer exits quietly, as `handcue watch | head` requires.
        except (InputError, ServerError, OSError) as error:
            print(f"handcue: {error}", file=sys.stderr)
            raise typer.Exit(1) from None


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _describe_program() -> None:
    """Real-time hand gesture recognition from depth cameras and webcams."""


def main() -> None:
    app()
