"""What the shell scanner finds out about each place in a command where a value goes."""

from enum import Enum, IntEnum
from typing import NamedTuple

import msgspec

MARK = "\0"
"""Stands for a reference in the text that is scanned. No command can hold this character itself."""


class Quoting(Enum):
    """How a value is written at a site: `{0}` is its variable's expansion, `{1}` the value itself."""

    BARE = '"{0}"'
    DOUBLE = "{0}"
    SINGLE = "'\"{0}\"'"
    DOLLAR_SINGLE = "'\"{0}\"$'"
    INLINE = "{1}"
    # The space keeps a minus sign from making `--` or `:-` with what is before it.
    OPERAND = " {1}"
    COMMENT = ""


class Need(IntEnum):
    """What a value must be for a site to be safe. Each allows less than the one before."""

    ANYTHING = 0
    INERT = 1
    """Nothing that runs a command if bash evaluates it."""
    PLAIN = 2
    """Letters, digits and `_-.`."""
    WORD = 3
    """Plain, and not empty."""
    INTEGER = 4
    NOTHING = 5


class Site(msgspec.Struct, gc=False):
    """The place of one reference."""

    quoting: Quoting
    depth: int
    """How many command substitutions are around it."""
    need: Need = Need.ANYTHING
    why: str = ""
    """Where it stands and what to do about it, to follow a need in a message."""
    before: str | None = None
    """What replaces the character before it, a `\\` or `$` that would otherwise act on the value."""
    starts_number: bool = False
    """It begins a number in arithmetic, where a leading zero would make that octal."""

    def restrict(self, need: Need, why: str) -> None:
        """Allow no more than `need`."""
        if need > self.need:
            self.need, self.why = need, why


class Word(NamedTuple):
    """A stretch of a command as it is written, the sites in it, and the depth that it is at."""

    text: str
    sites: list[Site]
    depth: int

    def head(self, length: int) -> Word:
        """Its first `length` characters."""
        text = self.text[:length]
        return Word(text, self.sites[: text.count(MARK)], self.depth)

    def restrict(self, need: Need, why: str) -> None:
        """Restrict its values. One that a nested command is given can only come back as its output."""
        for site in self.sites:
            site.restrict(need if site.depth == self.depth else Need.INERT, why)


class Scan(NamedTuple):
    """The sites of a command in order, and the lines that end its here-documents."""

    sites: list[Site]
    delimiters: frozenset[str]
