"""Hides secrets in text and in streams, before they are stored or shown."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

MASK = b"***"

_SECRET_NAME = re.compile(
    r"(?<![A-Z])(TOKEN|SECRET|PASSWORD|CREDENTIALS|WEBHOOK)(?![A-Z])|(API_KEY|ACCESS_KEY|PRIVATE_KEY|PASSWORD)$"
)
_SHORTEST_GUESSED = 8
_SHORTEST_PIECE = 6

# No part holds a slash, so no two candidates overlap and a search is linear.
_URL_PASSWORD = re.compile(rb'://([^\s/:"]{0,256}):([^\s/"]{1,2048})@')
_UNFINISHED_URL = re.compile(rb':(?:/|//[^\s/"]*)?\Z')
_LONGEST_URL_START = 2400

_Span = tuple[int, int]


def mask(text: str, environ: Mapping[str, str], secrets: Collection[str] = ()) -> str:
    """`text` without the secrets of `environ`. `secrets` names more variables that hold one."""
    return Masker.of(environ, secrets).text(text)


class Masker:
    """Replaces some known values, their usual encodings, and the password of any URL."""

    def __init__(self, needles: frozenset[bytes] = frozenset()) -> None:
        self._needles = needles

    @classmethod
    def of(cls, environ: Mapping[str, str], secrets: Collection[str] = ()) -> Masker:
        """The masker for the secrets among some variables: those named, and those that look like one."""
        return cls().adding(secret_values(environ, secrets))

    def adding(self, values: Iterable[str]) -> Masker:
        """A masker that hides these values too."""
        needles = {needle for value in values for needle in _spellings(value)}
        return self if needles <= self._needles else Masker(self._needles | needles)

    def text(self, text: str) -> str:
        """A masked copy of a whole text."""
        data = text.encode(errors="backslashreplace")
        return _replaced(data, self.spans(data), 0, len(data))[0].decode(errors="replace")

    def json(self, data: bytes) -> bytes | None:
        """A masked copy of JSON that msgspec wrote, itself JSON; or None if it holds no secret."""
        if not self.spans(data) and not any(needle in data for needle in self._escaped):
            return None
        value = msgspec.json.decode(data)
        masked = self._value(value)
        return None if masked == value else msgspec.json.encode(masked)

    def spans(self, data: bytes) -> list[_Span]:
        """Where the secrets are, in order of their starts. They may overlap."""
        spans = [url.span(2) for url in _URL_PASSWORD.finditer(data)] if b"://" in data else []
        for needle in self._needles:
            start = data.find(needle)
            while start >= 0:
                spans.append((start, start + len(needle)))
                start = data.find(needle, start + len(needle))
        spans.sort()
        return spans

    def undecided(self, data: bytes) -> int:
        """Where the tail begins that more bytes could turn into a secret."""
        cut = len(data)
        if url := _UNFINISHED_URL.search(data, max(cut - _LONGEST_URL_START, 0)):
            cut = url.start()
        view = memoryview(data)
        for needle in self._needles:
            start = data.find(needle[0], max(len(data) - len(needle) + 1, 0), cut)
            while start >= 0 and not needle.startswith(view[start:]):
                start = data.find(needle[0], start + 1, cut)
            if start >= 0:
                cut = start
        # A password is known only by what precedes it, so the two are not parted.
        for url in _URL_PASSWORD.finditer(data, max(cut - _LONGEST_URL_START, 0)):
            if url.start() < cut <= url.start(2):
                return url.start()
        return cut

    @cached_property
    def _escaped(self) -> set[bytes]:
        """How the needles stand in a JSON string, where that differs: one that is escaped is so twice."""
        texts = (needle.decode(errors="replace") for needle in self._needles)
        return {msgspec.json.encode(text)[1:-1] for text in texts} - self._needles

    def _value(self, value: Any) -> Any:
        """An output's nesting was checked, so the recursion is bounded."""
        if isinstance(value, dict):
            return {self.text(key): self._value(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._value(part) for part in value]
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, bool):
            return value
        return MASK.decode() if self.spans(str(value).encode()) else value


class MaskedStream:
    """Masks bytes that come in pieces. It holds back only a tail that could be the start of a secret."""

    __slots__ = ("_covered", "_held", "_masker")

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._held = b""
        self._covered = 0

    def feed(self, data: bytes) -> bytes:
        """What can be shown now."""
        data = self._held + data
        return self._release(data, self._masker.undecided(data))

    def finish(self) -> bytes:
        """What was held back, now that nothing follows it."""
        return self._release(self._held, len(self._held))

    def _release(self, data: bytes, cut: int) -> bytes:
        shown, self._covered = _replaced(data, self._masker.spans(data), self._covered, cut)
        self._held = data[cut:]
        return shown


def _replaced(data: bytes, spans: list[_Span], covered: int, cut: int) -> tuple[bytes, int]:
    """`data[covered:cut]` with one mask for each run of spans, and how far past `cut` the last reaches."""
    parts: list[bytes] = []
    for start, end in spans:
        if start >= cut:
            break
        if start >= covered:
            parts += (data[covered:start], MASK)
        covered = max(covered, end)
    parts.append(data[covered:cut])
    return b"".join(parts), max(covered - cut, 0)


def secret_values(environ: Mapping[str, str], secrets: Collection[str]) -> Iterator[str]:
    """The values to hide among some variables."""
    for name, value in environ.items():
        if name in secrets or (len(value) >= _SHORTEST_GUESSED and _SECRET_NAME.search(name.upper())):
            yield value
        if "://" in value:
            for user, password in _URL_PASSWORD.findall(value.encode(errors="backslashreplace")):
                # Outside its URL, a password such as `root` or `postgres` is only a word.
                if len(password) >= _SHORTEST_PIECE and password != user:
                    from urllib.parse import unquote

                    yield password.decode()
                    yield unquote(password.decode())


def _spellings(value: str) -> set[bytes]:
    import base64
    import json
    from urllib.parse import quote, quote_plus

    if not (value := value.strip()):
        return set()
    raw = value.encode(errors="surrogateescape")
    texts = [quote(raw), quote(raw, safe=""), quote_plus(raw)]
    texts += [json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)]
    texts.append(texts[-1].replace("/", "\\/"))
    whole = {
        raw,
        base64.b64encode(raw),
        *(text.encode(errors="backslashreplace") for text in (value, *texts)),
    }

    pieces = {line for line in map(bytes.strip, raw.splitlines()) if len(line) >= _SHORTEST_GUESSED}
    # Within a longer text, a value has three base64 forms. Their ends depend on its neighbours.
    for shift, skip in enumerate((0, 2, 3)):
        padded, sure = bytes(shift) + raw, (shift + len(raw)) * 4 // 3
        pieces.add(base64.b64encode(padded)[skip:sure])
        pieces.add(base64.urlsafe_b64encode(padded)[skip:sure])
        pieces.add(base64.encodebytes(padded)[skip : sure + (sure - 1) // 76])
    return whole | {piece for piece in pieces if len(piece) >= _SHORTEST_PIECE}
