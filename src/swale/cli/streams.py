"""Stdout and stderr, whatever is at their other end: a terminal, a pipe that closes, or nothing."""

import io
import os
import re
import select
import sys
from collections.abc import Iterable
from functools import cached_property

import msgspec

from swale.cli.text import indented, paint
from swale.errors import UserError

# JSON lets these stand as they are, and some terminals obey them.
_C1_CONTROL = re.compile(rb"\xc2([\x80-\x9f])")


class ReaderGone(Exception):
    """Nobody reads stdout any more."""


class Stream:
    """Each write goes out at once and whole, so a caller gathers its lines first."""

    def __init__(self, descriptor: int, *, essential: bool) -> None:
        self.descriptor = descriptor
        self.essential = essential
        """Whether the command ends when this cannot be written. One that runs nodes goes on."""

    @cached_property
    def is_terminal(self) -> bool:
        """Whether a person is watching, on a terminal that can move its cursor."""
        return os.isatty(self.descriptor) and os.environ.get("TERM") != "dumb"

    @cached_property
    def colour(self) -> bool:
        """Whether colour is wanted."""
        return self.is_terminal and not os.environ.get("NO_COLOR")

    def line(self, text: str) -> None:
        """Write a line."""
        self.write(text + "\n")

    def lines(self, lines: Iterable[str]) -> None:
        """Write lines, if there are any."""
        self.write("".join([line + "\n" for line in lines]))

    def write(self, text: str) -> None:
        """Write text. What the locale cannot encode is written as an escape."""
        self.write_bytes(text.encode(sys.stdout.encoding, "backslashreplace"))

    def write_bytes(self, data: bytes) -> None:
        """Write bytes as they are."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self.descriptor, rest) :]
            except BlockingIOError:
                select.select([], [self.descriptor], [])
            except OSError as error:
                if not self.essential:
                    return
                if isinstance(error, BrokenPipeError):
                    raise ReaderGone from None
                raise UserError(f"cannot write the output: {error.strerror}") from None


out = Stream(1, essential=True)
err = Stream(2, essential=False)


def prepare_streams() -> None:
    """Make Python's own streams safe for click, rich and a definition's `print`."""
    # A standard descriptor that is left closed would be given to the next file that is opened.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    for descriptor, name in enumerate(("stdout", "stderr"), 1):
        stream = getattr(sys, name) or io.TextIOWrapper(io.FileIO(descriptor, "w", closefd=False))
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def remark(label: str, text: str) -> str:
    """A line for stderr, such as `note: …`."""
    return f"{paint(label, err.colour)}: {indented(text, 2)}"


def note(*texts: str) -> None:
    """Say on stderr what the user should know."""
    err.lines(remark("note", text) for text in texts)


def complain(*texts: str) -> None:
    """Say on stderr what is wrong."""
    err.lines(remark("error", text) for text in texts)


def to_json(value: object) -> bytes:
    """Compact JSON in UTF-8, whatever the locale."""
    return _harmless(msgspec.json.encode(value))


def print_json(value: object, *, verbatim: bool = False) -> None:
    """One JSON document on stdout: one line in a pipe, and indented on a terminal.

    Unless it is `verbatim`, the secrets in any `params` are masked.
    """
    from swale.client.masking import with_params_masked

    data = msgspec.json.encode(value)
    data = _harmless(data if verbatim else with_params_masked(data))
    out.write_bytes((msgspec.json.format(data) if out.is_terminal else data) + b"\n")


def _harmless(data: bytes) -> bytes:
    return _C1_CONTROL.sub(lambda found: b"\\u00%02x" % found[1][0], data)
