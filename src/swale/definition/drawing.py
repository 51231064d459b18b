"""A graph as the text of a diagram, in Mermaid or in Graphviz's DOT.

Names hold only letters, digits and `_`, so no label needs escaping.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from swale.definition.graph import Graph, Input, Node
from swale.flow.task import TriggerRule

_Kind = Literal["asset", "task", "check", "input"]

_BRACKETS = {"asset": ("[", "]"), "task": ("([", "])"), "check": ("{{", "}}"), "input": ("[(", ")]")}
_SHAPES = {
    "asset": "shape=box",
    "task": "shape=box, style=rounded",
    "check": "shape=hexagon",
    "input": "shape=cylinder, style=dashed",
}


class _Box(NamedTuple):
    name: str
    kind: _Kind
    lines: list[str]


class _Arrow(NamedTuple):
    tail: str
    head: str
    label: str = ""
    dashed: bool = False


def mermaid(graph: Graph) -> str:
    """A Mermaid flowchart of the graph, its checks and its inputs from other runs."""
    lines = ["flowchart LR"]
    # A node may be called `end` or `graph`, which Mermaid keeps for itself.
    ids: dict[str, str] = {}
    for box in _boxes(graph):
        ids[box.name] = f"input{len(ids)}" if box.kind == "input" else f"n_{box.name}"
        opening, closing = _BRACKETS[box.kind]
        lines.append(f'    {ids[box.name]}{opening}"{"<br/>".join(box.lines)}"{closing}')
    for arrow in _arrows(graph):
        label = f'|"{arrow.label}"|' if arrow.label else ""
        lines.append(f"    {ids[arrow.tail]} {'-.->' if arrow.dashed else '-->'}{label} {ids[arrow.head]}")
    return "\n".join(lines) + "\n"


def dot(graph: Graph) -> str:
    """A Graphviz digraph of the graph, its checks and its inputs from other runs."""
    lines = [f'digraph "{graph.name}" {{', "    rankdir=LR;"]
    for box in _boxes(graph):
        label = "\\n".join(box.lines)
        lines.append(f'    "{box.name}" [label="{label}", {_SHAPES[box.kind]}];')
    for arrow in _arrows(graph):
        attributes = [f'label="{arrow.label}"'] if arrow.label else []
        attributes += ["style=dashed"] if arrow.dashed else []
        listed = f" [{', '.join(attributes)}]" if attributes else ""
        lines.append(f'    "{arrow.tail}" -> "{arrow.head}"{listed};')
    return "\n".join([*lines, "}"]) + "\n"


def _boxes(graph: Graph) -> Iterator[_Box]:
    for key in dict.fromkeys(wanted.key for node in graph.nodes for wanted in node.inputs):
        yield _Box(key, "input", [key])
    for node in graph.nodes:
        kind: _Kind = "asset" if node.produces else "check" if node.checks else "task"
        yield _Box(node.name, kind, [node.name, *_remarks(node)])


def _remarks(node: Node) -> Iterator[str]:
    if node.produces not in (None, node.name):
        yield f"produces {node.produces}"
    if node.checks:
        yield f"checks {node.checks}"
    if node.trigger_rule is not TriggerRule.ALL_SUCCEEDED:
        yield str(node.trigger_rule)
    if node.each is not None:
        yield "for each item"
    if node.when is not None:
        yield "on a condition"


def _arrows(graph: Graph) -> Iterator[_Arrow]:
    for node in graph.nodes:
        yield from (_Arrow(wanted.key, node.name, _range(wanted)) for wanted in node.inputs)
        yield from (_Arrow(upstream, node.name) for upstream in node.upstreams)
        yield from (_Arrow(guard, node.name, "must pass", dashed=True) for guard in node.guards)


def _range(wanted: Input) -> str:
    if wanted.first != wanted.last:
        return f"{wanted.first} to {wanted.last}"
    return str(wanted.first) if wanted.first else ""
