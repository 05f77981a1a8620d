"""The options that several commands share."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from handcue.client.publish_options import SendMode
from handcue.service import loading
from handcue.service.cli.option_groups import Group, set_parameters
from handcue.service.cli.subscriber_options import Hands as Hands
from handcue.service.cli.subscriber_options import Json as Json
from handcue.service.cli.subscriber_options import Poses as Poses
from handcue.service.cli.subscriber_options import ServerUrl as ServerUrl
from handcue.service.cli.subscriber_options import Token as Token
from handcue.service.cli.subscriber_options import Wait as Wait
from handcue.streaming.core.errors import InputError, require_extra
from handcue.streaming.core.recognition_options import DEFAULT_OPTIONS, RecognitionOptions
from handcue.streaming.core.zone import Zone
from handcue.streaming.formats.metadata import SourceMetadata
from handcue.streaming.inference import runtime


def _validate_plot_path(path: Path | None) -> Path | None:
    """Fail before the command's work, which may take long."""
    if path:
        if path.suffix.lower() != ".png" or not path.parent.is_dir():
            raise InputError(f"--plot must be a .png file in an existing directory; got {path}.")
        with require_extra("plot"):
            import_module("matplotlib")
    return path


def _validate_dataset_name(name: str | None) -> str | None:
    if name is not None:
        from handcue.models.datasets.registry import DATASETS  # Imports every dataset reader, which is slow.

        if name not in DATASETS:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(DATASETS)}.")
    return name


_model_option = partial(typer.Option, envvar="HANDCUE_MODEL", help="A shipped bundle's name, or a bundle directory.")
_dataset_option = partial(
    typer.Option, metavar="NAME", callback=_validate_dataset_name, help="The public dataset in --data, such as shrec17."
)

Plot = Annotated[Path | None, typer.Option(callback=_validate_plot_path, help="Plot the result to this .png file.")]
Source = Annotated[
    str, typer.Argument(help="`realsense[:SERIAL]`, `webcam[:INDEX]`, `simulated`, a recording or a colour video.")
]
Model = Annotated[str, _model_option()]
OptionalModel = Annotated[str | None, _model_option(show_default="the shipped bundle for the input")]
ServerModel = Annotated[str | None, typer.Option(help="One of the server's models.", show_default="chosen by it")]
Data = Annotated[Path, typer.Option(help="The data directory.")]
Fold = Annotated[str | None, typer.Option(help="One of the dataset's train/test splits.", show_default="the first")]
Split = Annotated[Literal["train", "validation", "test"], typer.Option(help="Tune on validation, and report on test.")]
Dataset = Annotated[str | None, _dataset_option(show_default="custom recordings")]
RequiredDataset = Annotated[str, _dataset_option()]
Send = Annotated[SendMode, typer.Option(help="Track the hands here and send their points, or send whole depth frames.")]
Device = Annotated[runtime.Device, typer.Option(envvar="HANDCUE_DEVICE", help="The device that runs the model.")]
Runtime = Annotated[loading.Runtime, typer.Option(envvar="HANDCUE_RUNTIME", help="The library that runs the model.")]


def _collect_source_options(**values: Any) -> dict[str, Any]:
    return values


def _list_source_parameters() -> list[Parameter]:
    """Return a parameter for each field of `SourceMetadata`, which validates their text, and one for --hand-model."""
    annotations: dict[str, Any] = {}
    for name, field in SourceMetadata.model_fields.items():
        schema_extra: Any = field.json_schema_extra or {}
        value_type = field.annotation if field.annotation == bool | None else str | None
        option = typer.Option(
            metavar=schema_extra.get("metavar"), help=field.description, rich_help_panel="Source metadata"
        )
        annotations[name] = Annotated[value_type, option]
    annotations["hand_model"] = Annotated[
        Path | None,
        typer.Option(
            envvar="HANDCUE_HAND_MODEL",
            help="MediaPipe's hand_landmarker.task, for a webcam or a colour video.",
            show_default="downloaded on first use",
        ),
    ]
    return [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint) for name, hint in annotations.items()
    ]


set_parameters(_collect_source_options, _list_source_parameters())


def _define_option(panel: str, name: str, metavar: str, description: str, default: object) -> Any:
    """Return an option whose value is None when absent, so that it does not override a server's setting."""
    return typer.Option(
        envvar=f"HANDCUE_{name}", metavar=metavar, help=description, show_default=str(default), rich_help_panel=panel
    )


_zone_option = partial(_define_option, "Interaction zone")
_recognition_option = partial(_define_option, "Recognition")


def _create_zone(
    range_m: Annotated[
        str | None, _zone_option("RANGE_M", "NEAR,FAR", "Distance from the camera, in metres.", "0.15,1.3")
    ] = None,
    roi: Annotated[
        str | None, _zone_option("ROI", "X,Y,WIDTH,HEIGHT", "Region of the upright image, in pixels.", "all")
    ] = None,
    rotate: Annotated[
        int | None, _zone_option("ROTATE", "0|90|180|270", "Clockwise rotation that makes the image upright.", 0)
    ] = None,
    tilt: Annotated[
        float | None, _zone_option("TILT", "DEGREES", "Angle by which the camera looks down, or up if negative.", 0)
    ] = None,
) -> Zone:
    return Zone.from_values(**locals())


def _create_recognition_options(
    max_hands: Annotated[
        int | None,
        _recognition_option(
            "MAX_HANDS", "N", "Hands tracked at once. 1 locks to the first.", DEFAULT_OPTIONS.max_hands
        ),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        _recognition_option(
            "THRESHOLD", "[LABEL=]P", "Confidence at which a gesture fires. May be repeated.", "the bundle's"
        ),
    ] = None,
    labels: Annotated[str | None, _recognition_option("LABELS", "LABEL,...", "The active gestures.", "all")] = None,
    wake: Annotated[
        str | None, _recognition_option("WAKE", "LABEL", "A hand fires nothing until this gesture or pose.", "none")
    ] = None,
    engagement_timeout_s: Annotated[
        float | None,
        _recognition_option(
            "ENGAGEMENT_TIMEOUT_S",
            "SECONDS",
            "Idle time after which a hand needs --wake again.",
            DEFAULT_OPTIONS.engagement_timeout_s,
        ),
    ] = None,
    select: Annotated[
        str | None, _recognition_option("SELECT", "grab|dwell", "What presses the pointer.", DEFAULT_OPTIONS.select)
    ] = None,
    pointer_region: Annotated[
        str | None,
        _recognition_option(
            "POINTER_REGION",
            "[X,Y,]WIDTH,HEIGHT",
            "Hand positions that map to the screen, in metres. X,Y is a fixed centre.",
            "around where the hand appears",
        ),
    ] = None,
) -> RecognitionOptions:
    return RecognitionOptions.from_values(**locals())


SourceOptions = Annotated[dict[str, Any], Group(_collect_source_options)]
"""The keywords of `open_source`."""
InteractionZone = Annotated[Zone, Group(_create_zone)]
Recognition = Annotated[RecognitionOptions, Group(_create_recognition_options)]


def report_skipped(reasons: Iterable[str]) -> None:
    for reason in reasons:
        typer.echo(f"Skipped: {reason}", err=True)
