"""Telling of work as it goes: lines that stay, and on a terminal a progress display beneath them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from swale.cli.relay import Relay
from swale.cli.streams import Stream, err, out, remark
from swale.engine.events import Event, Listener

if TYPE_CHECKING:
    from swale.cli.display import Display

_TICK_SECONDS = 0.1
_QUIET_SECONDS = 0.4
"""Work that is over sooner never pays for loading the display."""


class Progress(NamedTuple):
    """How far the work has got. `busy` has what is in hand, each with the Unix time when it began."""

    title: str
    done: int
    total: int
    failed: int
    remark: str
    busy: dict[str, float]


class Report(ABC):
    """Turns an engine's events into lines: on stdout, or on stderr when stdout is kept for JSON."""

    def __init__(self, *, as_json: bool, progress: bool = True) -> None:
        # The work matters more than the telling of it.
        out.essential = False
        self.stream: Stream = err if as_json else out
        self.lines: list[str] = []
        self._live = progress and self.stream.is_terminal
        self._display: Display | None = None
        self._began = time.monotonic()

    @abstractmethod
    def hear(self, events: Sequence[Event]) -> None:
        """Add to `lines` what one commit's events call for."""

    @abstractmethod
    def progress(self) -> Progress | None:
        """What the display shows, once that is known."""

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        """The listener for an engine. On leaving, all is printed and the display is gone."""
        try:
            with Relay(self._show, _TICK_SECONDS if self._live else None) as relay:
                yield relay.put
        finally:
            if self._display is not None:
                self._display.close()

    def note(self, text: str) -> None:
        """The same as `aside`, marked as a note."""
        self.aside(remark("note", text))

    def aside(self, line: str) -> None:
        """Say something on stderr, in its place among the lines."""
        if self._display is not None and err.is_terminal:
            self.lines.append(line)
        else:
            self._flush()
            err.line(line)

    def _show(self, commits: Sequence[Sequence[Event]]) -> None:
        for events in commits:
            self.hear(events)
        self._flush()

    def _flush(self) -> None:
        text, self.lines = "\n".join([*self.lines, ""]), []
        if self._live and time.monotonic() - self._began > _QUIET_SECONDS and (now := self.progress()):
            if self._display is None:
                from swale.cli.display import Display

                self._display = Display(self.stream, self._began)
            self._display.draw(text, now)
        else:
            self.stream.write(text)
