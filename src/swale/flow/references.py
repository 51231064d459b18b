"""What a reference such as `upstream.extract.rows` means, in a template and in a condition alike."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import msgspec

from swale.errors import UserError, did_you_mean

Scope = Mapping[str, Any]
"""The value of each root. A root may be absent, and a mapping under it may raise `Unresolved`.

Beside the roots, `skipped` may hold the upstreams that were skipped. Without it, any whose output
is null is taken to be one.
"""

_FIELDS = {
    "run": ("id", "summary", "attempt", "scheduled_for"),
    "interval": ("start", "end", "start_utc", "end_utc", "date"),
}
_FORMS = {
    "partition": "`partition` has no parts",
    "run": "`run` has the parts " + ", ".join(_FIELDS["run"]),
    "interval": "`interval` has the parts " + ", ".join(_FIELDS["interval"]),
    "upstream": "write `upstream.<node>` or `upstream.<node>.<key>`",
    "env": "write `env.<NAME>`, with letters, digits and `_`, and no digit first",
    "params": "write `params.<name>`",
    "item": "write `item` or `item.<key>`",
}
_WHY_ABSENT = {
    "interval": "this run has no interval, because it is neither partitioned nor scheduled",
    "item": "only the members of a node with `each` have an item",
    "run.scheduled_for": "no schedule started this run",
}
_ABSENT: Any = object()
_ENCODER = msgspec.json.Encoder(order="sorted")


class BadSyntax(UserError):
    """A reference, a template or a condition is not well formed."""


class Unresolved(UserError):
    """A reference has no value, or has one that cannot be used where it stands."""


class Reference(msgspec.Struct, frozen=True, gc=False):
    """A dotted name: `text` is `root`, then each part of `path`."""

    text: str
    root: str
    path: tuple[str, ...]


def parse_reference(text: str) -> Reference:
    """The reference that `text` spells, whitespace at its ends aside."""
    text = text.strip()
    root, *path = text.split(".")
    if not _is_reference(root, path):
        raise BadSyntax(f"`{excerpt(text)}` is not a template reference{_advice(root, path)}")
    return Reference(text, root, tuple(path))


def _is_reference(root: str, path: Sequence[str]) -> bool:
    if root in _FIELDS:
        return len(path) == 1 and path[0] in _FIELDS[root]
    if root == "env":
        return len(path) == 1 and path[0].isascii() and path[0].isidentifier()
    if root in ("upstream", "params"):
        return bool(path) and all(path)
    return all(path) if root == "item" else root == "partition" and not path


def _advice(root: str, path: Sequence[str]) -> str:
    if root in _FIELDS and path:
        nearest = did_you_mean(excerpt(path[0]), _FIELDS[root]) if len(path) == 1 else ""
        return nearest.replace("`", f"`{root}.", 1) or f"; {_FORMS[root]}"
    if root in _FORMS:
        return f"; {_FORMS[root]}"
    for owner, fields in _FIELDS.items():
        if root in fields:
            return f"; did you mean `{owner}.{root}`?"
    tail = "".join(f".{part}" for part in path)
    return did_you_mean(excerpt(root), _FORMS).replace("`?", f"{excerpt(tail)}`?")


def excerpt(text: str) -> str:
    """The start of `text`, on one line and short enough for a message."""
    shown = "".join(char if char.isprintable() else " " for char in text[:80])
    return shown + "…" if len(text) > 80 else shown


def upstream_of(reference: Reference, known: Container[str]) -> str | None:
    """Which of the `known` node names and `graph.asset` keys the reference reads, if any."""
    if reference.root != "upstream":
        return None
    for name in (".".join(reference.path[:2]), reference.path[0]):
        if name in known:
            return name
    return None


def resolve(reference: Reference, scope: Scope) -> Any:
    """The value that the reference has in `scope`."""
    root, path = reference.root, reference.path
    if root == "upstream":
        return _resolve_upstream(reference, scope)
    value = _descend(scope.get(root, _ABSENT), path)
    if value is not _ABSENT:
        return value
    if root == "env":
        raise Unresolved(f"environment variable `{path[0]}` is not set")
    if root == "params":
        params = scope.get(root, ())
        if path[0] not in params:
            raise Unresolved(f"the graph has no parameter `{path[0]}`{did_you_mean(path[0], params)}")
        raise Unresolved(f"path `{'.'.join(path[1:])}` is absent from parameter `{path[0]}`")
    if root == "item" and root in scope:
        raise Unresolved(f"path `{'.'.join(path)}` is absent from the item")
    why = _WHY_ABSENT.get(reference.text) or _WHY_ABSENT.get(root) or "it is not known at this point"
    raise Unresolved(f"`{reference.text}` has no value: {why}")


def _resolve_upstream(reference: Reference, scope: Scope) -> Any:
    outputs = scope.get("upstream", {})
    name = upstream_of(reference, outputs)
    if name is None:
        raise Unresolved(f"no output is recorded for upstream `{reference.path[0]}`")
    output = outputs[name]
    if output is None and name in scope.get("skipped", (name,)):
        return None
    path = reference.path[name.count(".") + 1 :]
    value = _descend(output, path)
    if value is _ABSENT:
        raise Unresolved(f"path `{'.'.join(path)}` is absent from the output of upstream `{name}`")
    return value


def _descend(value: Any, path: Sequence[str]) -> Any:
    for part in path:
        if isinstance(value, Mapping):
            value = value.get(part, _ABSENT)
        elif isinstance(value, list | tuple) and part.isascii() and part.isdigit() and len(part) < 20:
            value = value[int(part)] if int(part) < len(value) else _ABSENT
        else:
            return _ABSENT
    return value


def as_json(value: Any) -> str:
    """The value as compact JSON with sorted keys."""
    try:
        return _ENCODER.encode(value).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Unresolved(f"a value cannot be written as JSON: {error}") from None


def as_text(value: Any) -> str:
    """A string as it is, a date or a time in ISO form, and anything else as `as_json` writes it."""
    if isinstance(value, str):
        return value
    text = as_json(value)
    return msgspec.json.decode(text, type=str) if text[0] == '"' else text


def kind_of(value: Any) -> str:
    """The value's JSON type, as a message names it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, int | float):
        return "a number"
    if isinstance(value, list | tuple):
        return "an array"
    return "an object" if isinstance(value, dict) else "a string"
