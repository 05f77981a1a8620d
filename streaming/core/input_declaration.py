"""What frames and hellos have in common: they declare a kind of input."""

from typing import Literal, Protocol

from handcue.streaming.core.layouts import Layout


class DepthOrPointsDeclaration(Protocol):
    @property
    def kind(self) -> Literal["depth", "points"]: ...


class JointsDeclaration(Protocol):
    @property
    def kind(self) -> Literal["joints"]: ...

    @property
    def layout(self) -> Layout | None: ...

    @property
    def dimensions(self) -> int: ...


InputDeclaration = DepthOrPointsDeclaration | JointsDeclaration
