"""Values in a URL, a header or a request body, written so that they stay data.

No message here shows a value: it may be a secret.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from urllib.parse import quote

from swale.definition.templates import Template, parse_template, render_json
from swale.flow.references import Reference, Scope, Unresolved, as_text, resolve

_PARTS = re.compile(r"\s*(?:(?P<scheme>[^:/?#]*+)://(?P<user>[^/?#]*@)?(?P<host>[^/?#]*))?(?P<path>[^?#]*)")
_DOT_SEGMENT = r"(?i)(?<=/)(?:\.|%2e){1,2}(?=[/?#]|\Z)"
_USE_RAW = "add `| raw` if it is meant to shape the URL"


def render_url(url: str, scope: Scope) -> str:
    """The URL with each value encoded for its part. A reference that begins it is taken as it is."""
    template = parse_template(url)
    if template.references and not template.texts[0].strip():
        template = Template(template.texts, template.references, template.raw | {0})
    template = template.with_raw_text(scope)
    if not template.references:
        return template.texts[0]
    # The parts are found before any value is in place, so no value can move their bounds.
    parts = _PARTS.match(template.fill("0" for _ in template.references))
    assert parts is not None
    pieces = []
    in_path = []
    position = length = 0
    for text, reference in zip(template.texts, template.references, strict=False):
        position += len(text)
        length += len(text)
        piece, is_path = _url_piece(reference, as_text(resolve(reference, scope)), parts, position)
        if is_path:
            in_path.append((length + len(piece), length, reference))
        pieces.append(piece)
        position += 1
        length += len(piece)
    rendered = template.fill(pieces)
    _refuse_dot_segments(rendered, in_path)
    return rendered


def _url_piece(reference: Reference, value: str, parts: re.Match[str], position: int) -> tuple[str, bool]:
    """The text for the value at `position`, and whether it is in the path."""
    if position < parts.end("scheme"):
        if not re.fullmatch(r"[A-Za-z0-9+.-]*", value):
            raise Unresolved(f"the value of `{reference.text}` cannot be part of a URL's scheme; {_USE_RAW}")
        return value, False
    if position < parts.end("user") or position >= parts.end("path"):
        return _encode(reference, value), False
    scheme = (parts["scheme"] or "http").lower()
    if position < parts.end("host") and not _starts_file_path(scheme, value, parts, position):
        if not re.fullmatch(_host_pattern(parts, position), value):
            raise Unresolved(
                f"the value of `{reference.text}` does not fit its place in the URL's host; "
                f"put a `/` before it if it belongs to the path, or {_USE_RAW}"
            )
        return value, False
    # The key of an object or a file is one name, slashes and all.
    return _encode(reference, value, keep="" if scheme in ("http", "https") else "/"), True


def _starts_file_path(scheme: str, value: str, parts: re.Match[str], position: int) -> bool:
    """A file URL has no host, so `file://{{ dir }}{{ name }}` is all path."""
    return scheme == "file" and (position > parts.start("host") or value.startswith("/"))


def _host_pattern(parts: re.Match[str], position: int) -> str:
    """What a value at `position` of the host and port may be."""
    first, last = position == parts.start("host"), position + 1 == parts.end("host")
    before, after = parts.string[position - 1], parts.string[position + 1 : position + 2]
    if before == "[":
        return r"[0-9A-Fa-f:.]+"
    if before == ":":
        return r"[0-9]+"
    if first:
        return r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])" + (r"(?::[0-9]+)?" if last else "")
    # A dot here would turn `example.com{{ x }}` into a name under another domain.
    return r"[\w-]*" if (last or after == ":") and before not in ".-" else r"[\w.-]*"


def _refuse_dot_segments(url: str, values: list[tuple[int, int, Reference]]) -> None:
    """Clients and servers resolve `..` even when it is percent-encoded, so it cannot be made safe."""
    ends = [end for end, _, _ in values]
    for segment in re.finditer(_DOT_SEGMENT, url):
        index = bisect_left(ends, segment.start())
        if index < len(values) and values[index][1] <= segment.end():
            raise Unresolved(
                f"the value of `{values[index][2].text}` makes `.` or `..` a segment of the URL's path; "
                + _USE_RAW
            )


def _encode(reference: Reference, value: str, keep: str = "") -> str:
    try:
        return quote(value, safe=keep, errors="surrogateescape")
    except UnicodeEncodeError:
        raise Unresolved(f"the value of `{reference.text}` is not valid Unicode") from None


def render_header(value: str, scope: Scope) -> str:
    """The header's value. No filter lets a line break or another control character into it."""
    template = parse_template(value)
    return template.fill(_header_pieces(template, scope))


def _header_pieces(template: Template, scope: Scope) -> Iterator[str]:
    for reference in template.references:
        text = as_text(resolve(reference, scope))
        if found := re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text):
            what = "a line break" if found[0] in "\r\n" else "a control character"
            raise Unresolved(
                f"the value of `{reference.text}` holds {what}, which a header cannot carry; "
                "remove it where the value is made, or send the value in the body"
            )
        yield text


def render_body(body: str, content_type: str | None, scope: Scope) -> str:
    """The body, with values escaped if it is JSON or a form. A lone reference is sent as it is."""
    template = parse_template(body)
    if template.lone:
        return template.render(scope)
    media_type = (content_type or "").partition(";")[0].strip().lower()
    if "json" in media_type or (not media_type and template.texts[0].lstrip().startswith(("{", "["))):
        return render_json(template, scope)
    if media_type == "application/x-www-form-urlencoded":
        template = template.with_raw_text(scope)
        return template.fill(_encode(one, as_text(resolve(one, scope))) for one in template.references)
    return template.render(scope)
