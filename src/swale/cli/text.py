"""Text for people. Whatever a node wrote passes through here, so that it cannot steer a terminal."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

_UNSAFE = r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_CONTROL = re.compile(rf"[\r{_UNSAFE}]")
_CONTROL_BUT_COLOUR = re.compile(rf"(?!\x1b\[[0-9;:]*m)[{_UNSAFE}]")
_COLOURS = {
    word: code
    for code, words in {
        "32": "succeeded complete built INFO",
        "31": "failed disabled error ERROR CRITICAL",
        "33": "cancelled blocked incomplete interrupted stale paused WARN",
        "36": "running active note",
        "2": "skipped missing DEBUG",
    }.items()
    for word in words.split()
}
_LISTED = 5
_CELL = 200


def visible(text: str) -> str:
    """The text with each control character but tab and newline spelled out."""
    return text if text.isprintable() else _CONTROL.sub(_spelled, text.replace("\r\n", "\n"))


def visible_in_colour(text: str) -> str:
    """The same for a log, which may keep its colours and its carriage returns."""
    return _CONTROL_BUT_COLOUR.sub(_spelled, text)


def _spelled(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def indented(text: str, spaces: int) -> str:
    """Its lines after the first are indented, so that none passes for a line of swale's."""
    return visible(text).rstrip("\n").replace("\n", "\n" + " " * spaces)


def first_line(text: str, width: int = _CELL) -> str:
    """As much as fits in a cell."""
    line, _, rest = visible(text).strip().replace("\t", " ").partition("\n")
    return line[:width] + "..." if rest or len(line) > width else line


def paint(word: str, colour: bool) -> str:
    """A state in its colour, and any other word as it is."""
    return f"\x1b[{_COLOURS[word]}m{word}\x1b[0m" if colour and word in _COLOURS else word


def utc(when: datetime | None) -> str | None:
    """A view's time to the second, as `2026-09-17T13:48:19Z`."""
    return None if when is None else when.isoformat()[:19] + "Z"


def some(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more


def span(first: str, last: str) -> str:
    """A range of keys, with both ends."""
    return first if first == last else f"{first}..{last}"


def table(
    header: str, rows: Iterable[Sequence[object]], *, colour: bool, optional: Collection[str] = ()
) -> list[str]:
    """Left-aligned columns, two spaces apart, with `-` for None. An optional column shows only when used."""
    names, rows = header.split(), list(rows)
    columns = []
    for index, name in enumerate(names):
        values = [row[index] for row in rows]
        if name in optional and values.count(None) == len(values):
            continue
        cells = [name, *["-" if value is None else str(value).strip() for value in values]]
        width = max(map(len, cells))
        if width > _CELL or not "".join(cells).isprintable():
            cells = [first_line(cell) for cell in cells]
            width = max(map(len, cells))
        if colour and name in ("STATE", "STATUS"):
            columns.append([paint(cell, True) + " " * (width - len(cell)) for cell in cells])
        else:
            columns.append([cell.ljust(width) for cell in cells])
    return [line.rstrip() for line in map("  ".join, zip(*columns, strict=True))]
