"""The values that a run gives to its graph's params, and what they mean for a node's fingerprint."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from swale.definition.faults import describe, dotted, quoted
from swale.definition.fingerprints import digest
from swale.definition.graph import Graph, Node
from swale.definition.plain import plain_table
from swale.errors import UserError, did_you_mean

_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_WANTED = {
    bool: "`true` or `false`",
    int: "an integer",
    float: "a number",
    str: "text",
    list: 'a JSON array such as `["a", "b"]`',
    dict: 'a JSON object such as `{"a": 1}`',
}


def bind_params(graph: Graph, given: Mapping[str, object]) -> dict[str, Any]:
    """The overrides alone, each as the type of its default. Text is read as `--param` gives it."""
    problems = [_unknown(name, graph) for name in given if name not in graph.params]
    values, unfit = plain_table(
        {name: _from_text(value, graph.params[name]) for name, value in given.items() if name in graph.params}
    )
    problems += (f"parameter {dotted(place)} {problem}" for place, problem in unfit)
    for name in sorted(values.keys() - {place[0] for place, _ in unfit}):
        default, value = graph.params[name], values[name]
        if type(default) is float and type(value) is int:
            values[name] = float(value)
        elif default is not None and type(value) is not type(default):
            wanted = _WANTED[type(default)]
            problems.append(
                f"parameter `{name}` must be {wanted}, as its default is, not {describe(given[name])}"
            )
    if problems:
        raise UserError("\n".join(problems))
    return values


def _unknown(name: str, graph: Graph) -> str:
    declared = ", ".join(map(quoted, graph.params)) or "none"
    hint = did_you_mean(name, graph.params) or f"; it has {declared}"
    return f"graph `{graph.name}` has no parameter {quoted(name)}{hint}"


def _from_text(value: object, default: object) -> object:
    """The value of the default's type that text spells, or else the value as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            match default:
                case bool():
                    return _TRUTH.get(value.strip().lower(), value)
                case int() | float():
                    return type(default)(value)
                case list() | dict():
                    return msgspec.json.decode(value)
    return value


def fingerprint(node: Node, params: Mapping[str, Any]) -> str:
    """The node's fingerprint in a run whose `params` are the graph's defaults with the run's overrides."""
    if not node.reads_params:
        return node.fingerprint
    return digest((node.fingerprint, {name: params.get(name) for name in node.reads_params}))
