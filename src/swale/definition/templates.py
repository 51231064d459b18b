"""Text with `{{ references }}` in it: how it is parsed, and how it renders as plain text and as JSON."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from swale import limits
from swale.flow.references import (
    BadSyntax,
    Reference,
    Scope,
    Unresolved,
    as_json,
    as_text,
    excerpt,
    kind_of,
    parse_reference,
    resolve,
)

_LITERAL = r"""\{\{\s*+("[^"]*+"|'[^']*+')\s*+\}\}"""
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING}"


class Template(msgspec.Struct, frozen=True, gc=False):
    """The author's `texts`, with one of the `references` between each two."""

    texts: tuple[str, ...]
    references: tuple[Reference, ...] = ()
    raw: frozenset[int] = frozenset()
    """The positions in `references` of those that have the filter `| raw`."""

    @property
    def lone(self) -> Reference | None:
        """The reference, if there is nothing else but whitespace."""
        alone = len(self.references) == 1 and not "".join(self.texts).strip()
        return self.references[0] if alone else None

    def fill(self, pieces: Iterable[str]) -> str:
        """The text with one of `pieces` in the place of each reference."""
        parts = [self.texts[0]]
        size = 0
        for piece, text in zip(pieces, self.texts[1:], strict=True):
            size += len(piece)
            if size > limits.INPUT_BYTES:
                raise Unresolved(f"the values exceed the limit of {limits.INPUT_BYTES // limits.MIB} MiB")
            parts += piece, text
        return "".join(parts)

    def render(self, scope: Scope) -> str:
        """The text with each value in its place, unchanged."""
        return self.fill(as_text(resolve(reference, scope)) for reference in self.references)

    def with_raw_text(self, scope: Scope) -> Template:
        """The template with its raw values written out, as they bear on how the others are quoted."""
        if not self.raw:
            return self
        kept = [index for index in range(len(self.references)) if index not in self.raw]
        texts = (
            Template(self.texts[before + 1 : after + 1], self.references[before + 1 : after]).render(scope)
            for before, after in zip([-1, *kept], [*kept, len(self.references)], strict=True)
        )
        return Template(tuple(texts), tuple(self.references[index] for index in kept))


def parse_template(text: str) -> Template:
    """The template that `text` spells."""
    return _parse(text) if "{{" in text else Template((text,))


@lru_cache(maxsize=4096)
def _parse(text: str) -> Template:
    texts: list[str] = []
    references: list[Reference] = []
    raw = set()
    pending = []
    position = 0
    while (start := text.find("{{", position)) >= 0:
        pending.append(text[position:start])
        end = text.find("}}", start + 2)
        if end < 0:
            offset = len(text[:start].encode(errors="replace"))
            raise BadSyntax(f"`{{{{` at byte {offset} is not closed")
        inside = text[start + 2 : end].strip()
        if inside.startswith(('"', "'")) and (literal := re.compile(_LITERAL).match(text, start)):
            pending.append(literal[1][1:-1])
            position = literal.end()
            continue
        reference, is_raw = _filtered(inside)
        if is_raw:
            raw.add(len(references))
        references.append(reference)
        texts.append("".join(pending))
        pending.clear()
        position = end + 2
    return Template((*texts, "".join(pending) + text[position:]), tuple(references), frozenset(raw))


def _filtered(inside: str) -> tuple[Reference, bool]:
    name, bar, last = inside.rpartition("|")
    is_raw = bool(bar) and last.strip() == "raw"
    if not is_raw:
        name = inside
    # A bar with no space beside it may be part of a key.
    if " |" in name or "| " in name:
        raise BadSyntax(f"`{excerpt(inside)}` is not a template reference; the only filter is `| raw`")
    try:
        return parse_reference(name), is_raw
    except BadSyntax as error:
        if ";" in str(error):
            raise
        raise BadSyntax(f'{error}; to write the braces themselves, use `{{{{ "{{{{" }}}}`') from None


def render_text(text: str, scope: Scope) -> str:
    """The text with each value in its place, unchanged."""
    return _parse(text).render(scope) if "{{" in text else text


def render_value(value: Any, scope: Scope) -> Any:
    """A copy of `value` in which each string, at any depth, is rendered. Keys are not templates."""
    return _render_value(value, scope, limits.NESTING)


def _render_value(value: Any, scope: Scope, room: int) -> Any:
    if isinstance(value, str):
        return render_text(value, scope)
    if not isinstance(value, dict | list | tuple):
        return value
    if room < 0:
        raise Unresolved(f"the parameters are {_TOO_DEEP}")
    if isinstance(value, dict):
        return {key: _render_value(member, scope, room - 1) for key, member in value.items()}
    return [_render_value(member, scope, room - 1) for member in value]


def strings(params: Any) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each string in `params` with its path, depth first and with keys sorted."""
    stack: list[tuple[tuple[str | int, ...], Any]] = [((), params)]
    while stack:
        path, value = stack.pop()
        if isinstance(value, str):
            yield path, value
        elif isinstance(value, dict | list | tuple):
            if len(path) > limits.NESTING:
                raise BadSyntax(f"the parameters are {_TOO_DEEP}")
            keys = sorted(value, key=str) if isinstance(value, dict) else range(len(value))
            stack += [((*path, key), value[key]) for key in reversed(keys)]


def render_json(template: Template, scope: Scope) -> str:
    """JSON text in which a value is escaped inside a string, and is a JSON value outside one."""
    template = template.with_raw_text(scope)
    return template.fill(_json_pieces(template, scope))


def _json_pieces(template: Template, scope: Scope) -> Iterator[str]:
    in_string = False
    for before, reference in zip(template.texts, template.references, strict=False):
        if "\\" in before:
            before = re.sub(r"(?s)\\(?:u[0-9a-fA-F]{4}|[^u])", "", before)
            if re.search(r"\\(?:u[0-9a-fA-F]{0,3})?\Z", before):
                raise Unresolved(
                    f"`{reference.text}` follows an unfinished JSON escape; write `\\\\` for a backslash"
                )
        in_string ^= before.count('"') % 2 == 1
        value = resolve(reference, scope)
        yield as_json(as_text(value))[1:-1] if in_string else as_json(value)


def render_items(each: str, scope: Scope) -> list[Any]:
    """The items of a mapped node. A lone reference gives an array, or text that holds one."""
    template = parse_template(each)
    try:
        items = resolve(template.lone, scope) if template.lone else render_json(template, scope)
    except Unresolved as error:
        raise Unresolved(f"`each`: {error}") from None
    if isinstance(items, str):
        items = _decode_items(items)
    if not isinstance(items, list | tuple):
        raise _not_an_array(f"the value is {kind_of(items)}")
    if len(items) > limits.MEMBERS:
        raise Unresolved(
            f"`each` gives {len(items):,} items, over the limit of {limits.MEMBERS:,} members; "
            "give each member a batch of them"
        )
    return list(items)


def _decode_items(text: str) -> Any:
    try:
        items = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise _not_an_array(str(error)) from None
    except RecursionError:
        raise _not_an_array(f"it is {_TOO_DEEP}") from None
    level = [items]
    for _ in range(limits.NESTING + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return items
        level = [inner for one in containers for inner in (one.values() if isinstance(one, dict) else one)]
    raise _not_an_array(f"it is {_TOO_DEEP}")


def _not_an_array(detail: str) -> Unresolved:
    return Unresolved(f"`each` does not render to a JSON array: {detail}")
