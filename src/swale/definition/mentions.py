"""The references in a node's templates and condition: each must mean something where it stands."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from swale.definition.faults import Faults, KeyPath, dotted, quoted
from swale.definition.graph import Graph
from swale.definition.keys import NodeKeys
from swale.definition.names import Names
from swale.definition.templates import parse_template, strings
from swale.definition.wiring import ANY_NAME, Edges
from swale.errors import UserError
from swale.flow.references import Reference, upstream_of

Mentioned = tuple[tuple[str, ...], tuple[str, ...]]
"""A node's `member_inputs` and `reads_params`."""
Texts = Sequence[tuple[KeyPath, str]]


def templates_in(params: dict[str, Any]) -> Texts:
    """The templates among a node's params, each with its path from the node."""
    return [(("params", *path), text) for path, text in strings(params) if "{{" in text]


class Mentions:
    """Checks what the nodes of one graph refer to."""

    def __init__(self, graph: Graph, names: Names, faults: Faults) -> None:
        self._params = frozenset(graph.params)
        self._names = names
        self._faults = faults

    def of(self, index: int, node: NodeKeys, templates: Texts, edges: Edges) -> Mentioned:
        """What a member of the node is given, and which of the graph's params it reads."""
        texts = list(templates)
        if node.each is not None:
            texts.append((("each",), node.each))
        if node.when is not None:
            texts.append((("when",), node.when))
        if not texts and not node.reads_params:
            return (), ()
        known = frozenset((*edges.upstreams, *(wanted.key for wanted in edges.inputs)))
        given, read = set(known.intersection(node.member_inputs)), set(node.reads_params)
        for key, text in texts:
            path = ("node", index, *key)
            # A dict keeps their order, and reports one mistake once however often the text repeats it.
            problems: dict[str, None] = {}
            for reference in self._references(path, text):
                if (upstream := upstream_of(reference, known)) is None:
                    if problem := self._problem(reference, path, node, known, edges):
                        problems[problem] = None
                elif key[0] == "params":
                    given.add(upstream)
                if reference.root == "params":
                    read.add(reference.path[0])
            for problem in problems:
                self._faults.add(path, f"{_subject(path)} refers to {problem}")
        for name in node.reads_params:
            if problem := self._undeclared(name):
                self._faults.add(("node", index, "reads_params"), f"it reads {problem}")
        return tuple(sorted(given)) if node.each is not None else (), tuple(sorted(read))

    def _references(self, path: KeyPath, text: str) -> Iterable[Reference]:
        parse: Callable[[str], Any] = parse_template
        if path[2] == "when":
            from swale.flow.expressions import parse_condition

            parse = parse_condition
        try:
            references: Iterable[Reference] = parse(text).references
        except UserError as error:
            kind = "condition" if path[2] == "when" else "template"
            self._faults.add(path, f"{_subject(path)} is not a {kind}: {error}")
            return ()
        return references

    def _problem(
        self, reference: Reference, path: KeyPath, node: NodeKeys, known: frozenset[str], edges: Edges
    ) -> str | None:
        """What is wrong with a reference that reads none of the `known` upstreams, to follow "refers to"."""
        if reference.root == "upstream":
            return self._stranger(reference, known, edges)
        if reference.root == "params":
            return self._undeclared(reference.path[0])
        if reference.root == "item" and path[2] != "params":
            return "`item`, which only the `params` of a node with `each` can use"
        if reference.root == "item" and node.each is None and not self._faults.has_unread(path[:2], "each"):
            return "`item`, and the node does not declare `each`"
        return None

    def _stranger(self, reference: Reference, known: frozenset[str], edges: Edges) -> str | None:
        name = reference.path[0]
        if edges.lost and (name in self._names.nodes or name in edges.lost or ANY_NAME in edges.lost):
            return None
        if name in self._names.nodes:
            hint = "; a reference adds no edge, so list it in `after`, or its asset in `consumes`"
        else:
            hint = self._names.hint_for_node(name, known)
            if not hint and edges.inputs:
                hint = self._faults.suggest(".".join(reference.path[:2]), known)
        return f"{quoted(name)}, which is not an upstream of the node{hint}"

    def _undeclared(self, name: str) -> str | None:
        if name in self._params or self._faults.may_hide(("graph", "params"), name):
            return None
        hint = self._faults.suggest(name, self._params) or "; give it a default there"
        return f"{quoted(f'params.{name}')}, which is not among the graph's `params`{hint}"


def _subject(path: KeyPath) -> str:
    return f"parameter {dotted(path[3:])}" if path[2] == "params" else f"`{path[2]}`"
