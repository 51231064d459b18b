"""From a document, which has the shape of a parsed TOML file, to a checked graph."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from swale.definition.faults import Faults, Locate
from swale.definition.fingerprints import graph_hash
from swale.definition.graph import Graph
from swale.definition.names import Names
from swale.definition.nodes import NodeBuilder, Operators
from swale.definition.ordering import order
from swale.definition.settings import check_settings
from swale.definition.shapes import read_document
from swale.definition.wiring import Wiring, check_kinds


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold back the cycle collector, which would walk a growing graph again and again and free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def build_graph(
    document: Mapping[str, Any],
    operators: Operators,
    *,
    file: str | None,
    source: str,
    locate: Locate | None = None,
    code: Mapping[str, str] = {},
    from_toml: bool = False,
) -> Graph:
    """The graph that the document defines. Raises `DefinitionError` with every fault that it has.

    The graph's hash starts from `source`. `code` holds a digest for each node that is a Python function.
    A document `from_toml` may not have the keys that are only for a `Dag`.
    """
    faults = Faults()
    settings, keys = read_document(document, faults, from_toml)
    check_kinds(keys, faults)
    graph = check_settings(settings, faults)
    if not keys and not faults.has_unread((), "node"):
        faults.add(("graph",), "the graph is empty: it needs at least one node")
    names = Names(graph.name, keys, faults)
    wiring = Wiring(graph, names, faults)
    edges = [wiring.edges(index, node) for index, node in enumerate(keys)]
    absolute = None if file is None else os.path.abspath(file)
    beside = os.getcwd() if absolute is None else os.path.dirname(absolute)
    builder = NodeBuilder(graph, names, operators, faults, beside, code)
    nodes = [builder.build(index, node, edges[index]) for index, node in enumerate(keys)]
    guards = order(keys, edges, names, faults)
    if faults:
        raise faults.error(lambda index: keys[index].name, file, locate)
    if guards:
        nodes = [replace(node, guards=guards[node.name]) if node.name in guards else node for node in nodes]
    return replace(graph, nodes=tuple(nodes), hash=graph_hash(source, builder.code), file=absolute)
