"""Reading a document's tables into their declared keys.

msgspec converts a table in one call and stops at its first fault. A table that it refuses is taken apart
to find them all, and is then converted without the keys at fault, so that the later checks see the rest.
"""

from collections.abc import Iterator, Mapping
from enum import EnumType
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from swale import limits
from swale.definition.faults import Faults, KeyPath, describe, dotted, quoted
from swale.definition.keys import DAG_ONLY, GraphKeys, NodeKeys, Table
from swale.definition.scalars import Scalar
from swale.errors import UserError

TOO_MANY_NODES = (
    f"the graph has more than {limits.NODES:,} nodes, which is the limit: "
    "use `each` for like steps, or split the graph"
)


_SECTIONS = frozenset({"graph", "node"})
_NOTHING = object()
# What people who know other tools write, where likeness of spelling would suggest nothing or the wrong key.
_USUAL_WORDS = {
    "cron": "schedule",
    "depends_on": "after",
    "max_retries": "retries",
    "needs": "after",
    "retry": "retries",
    "tz": "timezone",
    "upstreams": "after",
}


def read_document(
    document: Mapping[str, Any], faults: Faults, from_toml: bool
) -> tuple[GraphKeys, list[NodeKeys]]:
    """The `[graph]` table and each `[[node]]`. A required key that is at fault reads as empty text."""
    tables = document.get("node", [])
    if isinstance(tables, list | tuple) and len(tables) > limits.NODES:
        faults.add(("node",), TOO_MANY_NODES)
        faults.unread["node",] = None
        tables = []
    _check_keys(document, _SECTIONS, (), faults)
    if "graph" not in document and not faults.has_unread((), "graph"):
        faults.add(("graph",), "the `[graph]` table is missing: it gives the graph its `name`")
    graph = _read(GraphKeys, document.get("graph", _NOTHING), ("graph",), faults, frozenset())
    if not isinstance(tables, list | tuple):
        faults.add(("node",), "`node` must be an array of tables: begin each node with `[[node]]`")
        faults.unread["node",] = tables
        tables = [tables] if isinstance(tables, dict) else []
    hidden = DAG_ONLY if from_toml else frozenset()
    return graph, [_read(NodeKeys, table, ("node", at), faults, hidden) for at, table in enumerate(tables)]


def _read[T: Table](kind: type[T], table: Any, path: KeyPath, faults: Faults, hidden: frozenset[str]) -> T:
    try:
        keys = msgspec.convert(table, kind, dec_hook=_read_scalar)
        if hidden.isdisjoint(table):
            return keys
    except msgspec.ValidationError, UserError:
        pass
    if isinstance(table, dict):
        sound = _sound_keys(kind, table, path, faults, hidden)
    else:
        if table is not _NOTHING:
            faults.add(path, f"`{path[0]}` must be a table, not {describe(table)}")
        faults.unread.update({(*path, key): None for key in _annotations(kind)})
        sound = {}
    return msgspec.convert(_blanks(kind) | sound, kind, dec_hook=_read_scalar)


def _read_scalar(kind: Any, value: object) -> object:
    return kind(value)


def _sound_keys(
    kind: type[Table], table: dict[Any, Any], path: KeyPath, faults: Faults, hidden: frozenset[str]
) -> dict[str, Any]:
    """The keys of the table that are not at fault. Reports the others."""
    annotations, known = _annotations(kind), _known(kind, hidden)
    _check_keys(table, known, path, faults)
    sound = {}
    for key, value in table.items():
        if key not in known:
            continue
        if not _fits(_blanks(kind) | {key: value}, kind):
            value = _salvage(annotations[key], value, (*path, key), faults)
            faults.unread[*path, key] = table[key]
        if value is not _NOTHING:
            sound[key] = value
    for key in _blanks(kind):
        if key not in table and not faults.has_unread(path, key):
            faults.add(path, f"`{key}` is missing{_within(path)}")
            faults.unread[*path, key] = None
    return sound


def _check_keys(table: Mapping[Any, Any], known: frozenset[str], path: KeyPath, faults: Faults) -> None:
    for key in table:
        if key in known:
            continue
        hint = faults.suggest(usual if (usual := _USUAL_WORDS.get(key, "")) in known else str(key), known)
        meant = hint.partition("`")[2].partition("`")[0]
        if not path and key == "params":
            hint = "; write `[node.params]` for a node's, or `[graph.params]` for the graph's"
        elif not path and key in _annotations(GraphKeys):
            hint = "; it belongs under `[graph]`"
            faults.unread["graph", key] = table[key]
        elif meant and meant not in table:
            faults.unread[*path, meant] = table[key]
        faults.add((*path, key), f"unknown key {quoted(str(key))}{_within(path)}{hint}")


def _salvage(annotation: Any, value: Any, path: KeyPath, faults: Faults) -> Any:
    """Report why the value does not fit. Gives the items of it that do, if it is a collection."""
    options = list(_options(annotation))
    for option, _ in options:
        origin, arguments = get_origin(option), get_args(option)
        if origin is tuple and isinstance(value, list | tuple):
            return list(_sound_items(arguments[0], dict(enumerate(value)), path, faults).values())
        if origin is dict and isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return _sound_items(arguments[1], value, path, faults)
        if origin is None and issubclass(option, Table) and isinstance(value, dict):
            _sound_keys(option, value, path, faults, frozenset())
            return _NOTHING
        if origin is None and issubclass(option, Scalar):
            try:
                _read_scalar(option, value)
            except UserError as error:
                faults.add(path, f"{'.'.join(map(str, _key(path)))}: {error}")
                return _NOTHING
    faults.add(path, f"{dotted(_key(path))} must be {_mismatch(options, value, faults)}")
    return _NOTHING


def _sound_items(annotation: Any, items: dict[Any, Any], path: KeyPath, faults: Faults) -> dict[Any, Any]:
    sound = {}
    for key, item in items.items():
        if _fits(item, annotation):
            sound[key] = item
        else:
            _salvage(annotation, item, (*path, key), faults)
    return sound


def _mismatch(options: list[tuple[Any, list[msgspec.Meta]]], value: object, faults: Faults) -> str:
    """What was wanted and what was found, to follow "must be"."""
    first, constraints = options[0]
    if get_origin(first) is Literal or isinstance(first, EnumType):
        choices = get_args(first) or [str(member) for member in first]
        hint = faults.suggest(value, frozenset(choices)) if isinstance(value, str) else ""
        return f"one of {', '.join(map(quoted, choices))}, not {describe(value)}{hint}"
    if first is int and type(value) is int:
        bounds = next(meta for meta in constraints if meta.ge is not None)
        bound = f"at least {bounds.ge:,}" if value < (bounds.ge or 0) else f"at most {bounds.le:,}"
        return f"{bound}, not {describe(value)}"
    nouns = {str: "a string", int: "an integer", tuple: "an array"}
    wanted = " or ".join(nouns.get(get_origin(option) or option, "a table") for option, _ in options)
    if isinstance(value, str):
        # The text is not shown, because it may be a URL with a password.
        return f"{wanted}, not a string{': put it in square brackets' if wanted == 'an array' else ''}"
    if isinstance(value, dict) and wanted == "a table":
        return "a table whose keys are strings"
    return f"{wanted}, not {describe(value)}"


def _options(annotation: Any, *constraints: msgspec.Meta) -> Iterator[tuple[Any, list[msgspec.Meta]]]:
    """The types that an annotation allows, None aside, each with its constraints."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _options(*arguments, *constraints)
    elif origin is UnionType:
        for argument in arguments:
            yield from _options(argument, *constraints)
    elif annotation is not NoneType:
        yield annotation, list(constraints)


def _fits(value: object, annotation: Any) -> bool:
    try:
        msgspec.convert(value, annotation, dec_hook=_read_scalar)
    except msgspec.ValidationError, UserError:
        return False
    return True


def _key(path: KeyPath) -> KeyPath:
    """The path from the `[graph]` table or the node in which it lies."""
    return path[2:] if path[0] == "node" else path[1:]


def _within(path: KeyPath) -> str:
    if path == ("graph",):
        return " in `[graph]`"
    return f" in {dotted(_key(path))}" if path and _key(path) else ""


@cache
def _annotations(kind: type[Table]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}


@cache
def _known(kind: type[Table], hidden: frozenset[str]) -> frozenset[str]:
    return frozenset(_annotations(kind)) - hidden


@cache
def _blanks(kind: type[Table]) -> dict[str, Any]:
    """Stand-ins for the required keys, which are all text."""
    return {field.encode_name: "" for field in msgspec.structs.fields(kind) if field.required}
