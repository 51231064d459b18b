"""Makes a program's output of what it prints."""

import re
from typing import Any

import msgspec

from swale.limits import OUTPUT_BYTES, TEXT_OUTPUT_BYTES
from swale.operators.job import Failed, Succeeded
from swale.operators.outputs import TOO_DEEP, TOO_LARGE

_OVERLONG = Succeeded(overlong=True)
# Only an object, an array or a string can be JSON and longer than a text may be.
_OPENERS = b'{["'
_FIRST = re.compile(rb"\S")
_AT_BYTE = re.compile(r"\(byte (\d+)\)")
_LONGEST_TOKEN = 16


class Stdout:
    """Keeps as much of a stream as could be an output."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._first = b""
        self._limit = OUTPUT_BYTES
        self._cut = False

    def add(self, data: bytes) -> None:
        """Take the next bytes."""
        if not self._first and (first := _FIRST.search(data)):
            self._first = first[0]
            if self._first not in _OPENERS:
                self._limit = min(len(self._kept) + first.start() + TEXT_OUTPUT_BYTES, OUTPUT_BYTES)
        room = self._limit - len(self._kept)
        self._kept += data[:room]
        self._cut = self._cut or bool(data[room:].strip())

    def output(self, program: str) -> Any:
        """The JSON value that the stream is, or else its text; or an outcome that says why neither."""
        if not self._first:
            return None
        try:
            value = msgspec.json.decode(self._kept)
        except RecursionError:
            return TOO_DEEP
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            # msgspec tells its errors apart by their words only.
            if "trailing characters" not in str(error):
                if self._cut and self._first in _OPENERS and self._ran_out(str(error)):
                    return TOO_LARGE
                if self._first == b"{":
                    return Failed(f"stdout of `{program}` is not JSON: {error}")
        else:
            return _OVERLONG if self._cut else value
        if self._cut or len(self._kept) >= TEXT_OUTPUT_BYTES:
            return _OVERLONG
        return self._kept.decode(errors="replace").rstrip("\r\n")

    def _ran_out(self, complaint: str) -> bool:
        """Whether the parser had nothing against what was kept, but for its end."""
        at = _AT_BYTE.search(complaint)
        return "truncated" in complaint if at is None else int(at[1]) > len(self._kept) - _LONGEST_TOKEN
