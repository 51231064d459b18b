"""The progress display on a terminal. Nothing else imports rich."""

import time
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segment, Segments
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from swale.cli.streams import Stream, err
from swale.periods.durations import format_duration

if TYPE_CHECKING:
    from swale.cli.report import Progress

_BUSY_ROWS = 8
_RATE_SECONDS = 30.0


class Display:
    """A bar with the rate and the time left, over a row for each thing in hand. It leaves nothing behind."""

    def __init__(self, stream: Stream, began: float) -> None:
        self._console = Console(stderr=stream is err, no_color=not stream.colour, markup=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._spinner = Spinner("line" if self._console.options.ascii_only else "dots", style="cyan")
        self._began = began
        self._samples: deque[tuple[float, int]] = deque()
        # A terminal that has hung up fails every write, and that must not end the work.
        with suppress(OSError):
            self._live.start()
            # No hidden cursor is left behind, even by a process that is killed.
            self._console.show_cursor(True)

    def draw(self, text: str, progress: Progress) -> None:
        """Print finished lines, and beneath them how things stand now."""
        frame = Group(self._bar(progress, time.monotonic()), *_busy(progress.busy))
        with suppress(OSError), self._console:
            self._live.update(frame, refresh=True)
            if text:
                self._console.print(Segments([Segment(text)]), crop=False, end="")

    def close(self) -> None:
        """Erase it."""
        with suppress(OSError):
            self._live.stop()

    def _bar(self, progress: Progress, now: float) -> Table:
        figures = Text(f"{progress.done:,}/{progress.total:,}", no_wrap=True)
        if progress.failed:
            figures.append(f"  {progress.failed:,} failed", "red")
        parts = [_seconds(now - self._began), *self._pace(progress, now), progress.remark]
        figures.append("  " + "  ".join(filter(None, parts)), "dim")
        title = Text(progress.title, "bold", no_wrap=True)
        width = max(min(self._console.width - len(title) - 60, 30), 10)
        bar = ProgressBar(max(progress.total, 1), progress.done, width, complete_style="cyan")
        row = Table.grid(padding=(0, 1))
        for cell_width in (1, None, width, None):
            row.add_column(width=cell_width, no_wrap=cell_width is not None)
        row.add_row(self._spinner, title, bar, figures)
        return row

    def _pace(self, progress: Progress, now: float) -> list[str]:
        """From the latest completions, and not from what was done before the display began."""
        samples = self._samples
        if not samples or samples[-1][1] != progress.done:
            samples.append((now, progress.done))
        while len(samples) > 10 and now - samples[1][0] > _RATE_SECONDS:
            samples.popleft()
        (since, before), (latest, done) = samples[0], samples[-1]
        if done <= before:
            return []
        rate = (done - before) / (latest - since)
        per, unit = next(((n, u) for n, u in ((1, "s"), (60, "min")) if rate * n >= 1), (3600, "h"))
        left = max(progress.total - done, 0) / rate
        return [f"{rate * per:,.{int(rate * per < 100)}f}/{unit}", f"{_seconds(left)} left"]


def _busy(busy: dict[str, float]) -> list[Text]:
    now = time.time()
    rows = [
        Text.assemble(f"  {name} ", (_seconds(now - began), "dim"), no_wrap=True, overflow="crop")
        for name, began in islice(busy.items(), _BUSY_ROWS)
    ]
    return rows + [Text(f"  and {len(busy) - _BUSY_ROWS:,} more", "dim")] * (len(busy) > _BUSY_ROWS)


def _seconds(seconds: float) -> str:
    return format_duration(max(round(seconds), 0))
