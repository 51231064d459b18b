"""Finding the line of a key in TOML text that is known to parse. The parser itself keeps no positions."""

import re
from functools import cache

import tomli

from swale.definition.faults import KeyPath

_BASIC = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_LITERAL = r"'[^']*'"
_KEY = rf"""((?:[^\]="']|{_BASIC}|{_LITERAL})+)"""
_GAP = re.compile(r"[ \t\r\n,]*(?:#[^\n]*[ \t\r\n,]*)*")
_HEADER = re.compile(rf"(\[\[?){_KEY}\]\]?")
_ASSIGNMENT = re.compile(rf"{_KEY}=[ \t]*")
_SCALAR = re.compile(
    r'"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"{3,5}' rf"|'''.*?'{{3,5}}|{_BASIC}|{_LITERAL}|[^,\]}}#\n]+",
    re.DOTALL,
)


class Lines:
    """Gives the line of a key path, or of the nearest key above it that the text has."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._lines: dict[KeyPath, int] = {}
        self._split = cache(_split)
        self._lengths: dict[KeyPath, int] = {}
        """How many items each array has so far."""
        self._scan()

    def __call__(self, path: KeyPath) -> int | None:
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path)

    def _scan(self) -> None:
        text, position, counted, line = self._text, 0, 0, 1
        table: KeyPath = ()
        opened: list[KeyPath] = []
        while (position := _match(_GAP, text, position).end()) < len(text):
            line += text.count("\n", counted, position)
            counted = position
            if text[position] in "]}":
                opened.pop()
                position += 1
                continue
            if not opened and text[position] == "[":
                header = _match(_HEADER, text, position)
                table = self._enter((), header[2], line, append=header[1] == "[[")
                position = header.end()
                continue
            if opened and opened[-1] in self._lengths:
                path = self._append(opened[-1], line)
            else:
                assignment = _match(_ASSIGNMENT, text, position)
                path = self._enter(opened[-1] if opened else table, assignment[1], line, append=False)
                position = assignment.end()
            if text[position] in "[{":
                opened.append(path)
                if text[position] == "[":
                    self._lengths[path] = 0
                position += 1
            else:
                position = _match(_SCALAR, text, position).end()

    def _enter(self, path: KeyPath, key: str, line: int, append: bool) -> KeyPath:
        """The path of a dotted key. Passing through an array of tables leads into its last one."""
        for part in self._split(key):
            if path in self._lengths:
                path = (*path, self._lengths[path] - 1)
            path = (*path, part)
            self._lines.setdefault(path, line)
        return self._append(path, line) if append else path

    def _append(self, array: KeyPath, line: int) -> KeyPath:
        index = self._lengths.get(array, 0)
        self._lengths[array] = index + 1
        self._lines[*array, index] = line
        return (*array, index)


def _match(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str]:
    match = pattern.match(text, position)
    assert match is not None, "the text was parsed as TOML before"
    return match


def _split(key: str) -> list[str]:
    parts, value = [], tomli.loads(f"{key}=0")
    while isinstance(value, dict):
        ((part, value),) = value.items()
        parts.append(part)
    return parts
