"""The interface of every frame source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from threading import Event
from typing import Annotated

from pydantic import Field

from handcue.streaming.core.frames import Frame
from handcue.streaming.core.recognition_options import DEFAULT_MAX_HANDS, MAX_HANDS
from handcue.streaming.core.validation import Options
from handcue.streaming.formats.metadata import SourceMetadata

type FailureHandler = Callable[[str], object]


class SourceOptions(Options, frozen=True):
    """The keywords of `open_source`. Each source uses those that apply to it."""

    metadata: SourceMetadata
    hand_model: Path | None = None
    max_hands: Annotated[int, Field(ge=1, le=MAX_HANDS)] = DEFAULT_MAX_HANDS


class FrameSource(ABC):
    """An iterable of frames. Each iteration starts the source again."""

    is_live = False
    """A live source sets its own frame rate, never ends, and drops frames that are not read in time."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def read_frames(self, stop_event: Event, report_failure: FailureHandler) -> Generator[Frame]:
        """Yield frames until another thread sets `stop_event`.

        A source that recovers from a failure by itself passes the cause to `report_failure`.
        """
        for frame in self:
            if stop_event.is_set():
                return
            yield frame
