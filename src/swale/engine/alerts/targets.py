"""The URLs of `notify`. They are rendered only to send, and what is said of them is masked."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote

from swale.definition.templates import parse_template, render_text
from swale.engine.alerts.courier import send
from swale.errors import UserError
from swale.operators.masking import Masker
from swale.store.alerts import Message

Sender = Callable[[Sequence[tuple[str, Message]]], Iterator[tuple[int, str | None]]]
"""Sends each message to its rendered URL. It blocks, and yields each index with its error."""

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]{0,19}://")
_SHORTEST_PART = 4
_SHORTEST_VALUE = 8


def deliver(
    letters: Sequence[tuple[str, Message]], environ: Mapping[str, str], sender: Sender | None = None
) -> Iterator[tuple[int, str | None]]:
    """Like a `Sender`, for URLs that are not rendered. The errors are masked."""
    rendered: list[tuple[str, Message]] = []
    indices = []
    for index, (url, message) in enumerate(letters):
        try:
            rendered.append((_rendered(url, environ), message))
            indices.append(index)
        except UserError as fault:
            yield index, str(fault)
    if rendered:
        for index, error in (sender or send)(rendered):
            yield indices[index], error and _without_parts(error, rendered[index][0], environ)


def describe(url: str, position: int, environ: Mapping[str, str]) -> str:
    """Names a URL to a person. A token often stands where the host would, so only the scheme shows."""
    names = "".join(f", {reference.text}" for reference in parse_template(url).references)
    with suppress(UserError):
        url = _rendered(url, environ)
    scheme = _SCHEME.match(url)
    return f"{scheme[0] if scheme else ''}*** (notify.{position}{names})"


def concealed(text: str, urls: Sequence[str], environ: Mapping[str, str]) -> str:
    """The text without the URLs, the values that they are made from, or any other secret."""
    names = [reference.path[0] for url in urls for reference in parse_template(url).references]
    values = [*urls, *(environ.get(name, "") for name in names)]
    return Masker.of(environ).adding(value for value in values if len(value) >= _SHORTEST_VALUE).text(text)


def _rendered(url: str, environ: Mapping[str, str]) -> str:
    text = render_text(url, {"env": environ}).strip()
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UserError("a variable of the URL is not UTF-8: percent-encode its other bytes") from None
    return text


def _without_parts(error: str, url: str, environ: Mapping[str, str]) -> str:
    """A service takes its URL apart, so an error may hold any one part of it."""
    scheme = _SCHEME.match(url)
    parts = re.split(r"[/:@?&=,#;\s]+", url[scheme.end() if scheme else 0 :])
    secrets = {spelling for part in parts for spelling in (part, part.lower(), unquote(part))}
    return Masker.of(environ).adding([url, *(s for s in secrets if len(s) >= _SHORTEST_PART)]).text(error)
