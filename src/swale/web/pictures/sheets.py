"""A calendar's partitions, laid out as people know them: months of days, days of hours, years of months."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from swale.client.partitions import Day


class _Style(NamedTuple):
    partitions: int
    sheet: str
    cell: str


_STYLES = {
    "daily": _Style(366, "%B %Y", "%d"),
    "hourly": _Style(14 * 24, "%a %d %b %Y", "%H"),
    "weekly": _Style(156, "%Y", "%d %b"),
    "monthly": _Style(120, "%Y", "%b"),
    "yearly": _Style(50, "Years", "%Y"),
}
_MINUTES = _Style(384, "%a %d %b %Y", "%H:%M")


class Sheet(NamedTuple):
    """A titled group of labelled partitions. A month's first comes after `blanks` days of its week."""

    title: str
    blanks: int
    cells: list[tuple[str, Day]]


def capacity(kind: str) -> int:
    """How many partitions of a kind a page has room for."""
    return _STYLES.get(kind, _MINUTES).partitions


def sheets(kind: str, days: Sequence[Day]) -> list[Sheet]:
    """Oldest first."""
    style, found = _STYLES.get(kind, _MINUTES), []
    in_order = sorted(days, key=lambda day: day.start)
    for title, group in groupby(in_order, key=lambda day: day.start.strftime(style.sheet)):
        cells = [(day.start.strftime(style.cell), day) for day in group]
        found.append(Sheet(title, cells[0][1].start.weekday() if kind == "daily" else 0, cells))
    return found
