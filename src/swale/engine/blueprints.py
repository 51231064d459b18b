"""Stored definitions, made ready for use once and kept while there is room."""

import threading
from functools import cached_property

from swale.definition.graph import Graph
from swale.engine.tasks import task_graph
from swale.flow import TaskGraph
from swale.limits import NODES
from swale.periods.partitions import Grid
from swale.store.ledger import Ledger

_WEIGHT = 50
"""What a definition costs to keep beyond its nodes, counted in nodes."""


class Blueprint:
    """A definition with what follows from it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def tasks(self) -> TaskGraph:
        """The graph as the scheduler sees it."""
        return task_graph(self.graph)

    @cached_property
    def grid(self) -> Grid:
        """Its partitions."""
        return Grid(self.graph.partition, self.graph.timezone, self.graph.start)

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """The variables to mask: those that it lists, and those that supply a URL of its `notify`."""
        if not self.graph.notify:
            return self.graph.secrets
        from swale.definition.templates import parse_template

        urls = map(parse_template, self.graph.notify)
        return (*self.graph.secrets, *(url.lone.path[0] for url in urls if url.lone))

    @cached_property
    def checks(self) -> dict[str, list[str]]:
        """The nodes that test each asset."""
        found: dict[str, list[str]] = {}
        for node in self.graph.nodes:
            if node.checks is not None:
                found.setdefault(node.checks, []).append(node.name)
        return found


class Blueprints:
    """Blueprints by their definition's hash. The least recently used are dropped first."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._kept: dict[str, Blueprint] = {}
        self._weight = 0
        self._lock = threading.Lock()

    def __getitem__(self, digest: str) -> Blueprint:
        kept = self._kept.get(digest)
        return self.keep(self._ledger.definition(digest) if kept is None else kept.graph)

    def keep(self, graph: Graph, made: Blueprint | None = None) -> Blueprint:
        """The blueprint of a graph that is at hand: the one that is kept, or `made`, or a new one."""
        with self._lock:
            blueprint = self._kept.pop(graph.hash, None)
            if blueprint is None:
                blueprint = made or Blueprint(graph)
                self._weight += len(graph.nodes) + _WEIGHT
                while self._kept and self._weight > NODES:
                    self._weight -= len(self._kept.pop(next(iter(self._kept))).graph.nodes) + _WEIGHT
            self._kept[graph.hash] = blueprint
            return blueprint
