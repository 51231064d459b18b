"""A graph that grows edge by edge and never holds a cycle."""

from collections import defaultdict
from collections.abc import Iterator

_Links = defaultdict[str, list[str]]
_Trail = dict[str, str | None]


class Acyclic:
    """Keeps its nodes ranked in dependency order, so an edge that agrees with the order costs nothing.

    One that disagrees costs the smaller of its source's ancestors and its target's descendants.
    """

    def __init__(self) -> None:
        self._upstreams: _Links = defaultdict(list)
        self._dependents: _Links = defaultdict(list)
        self._rank: dict[str, int] = {}
        self._lowest = self._highest = 0

    def link(self, source: str, target: str) -> list[str] | None:
        """Add the edge, or return the cycle that it would close: from `source` round to `source`."""
        if source == target:
            return [source, source]
        rank = self._rank
        if source not in rank:
            self._lowest = rank[source] = self._lowest - 1
        if target not in rank:
            self._highest = rank[target] = self._highest + 1
        if rank[source] > rank[target] and (cycle := self._reorder(source, target)):
            return cycle
        self._dependents[source].append(target)
        self._upstreams[target].append(source)
        return None

    def _reorder(self, source: str, target: str) -> list[str] | None:
        """Search from both ends in turn. The side that runs out first moves to its end of the order."""
        rank = self._rank
        ancestors: _Trail = {source: None}
        descendants: _Trail = {target: None}
        up, down = _search(ancestors, self._upstreams), _search(descendants, self._dependents)
        while True:
            found = next(up, None)
            if found == target:
                return [source, *_way_back(ancestors, target)]
            if found is None:
                for name in sorted(ancestors, key=rank.__getitem__, reverse=True):
                    self._lowest = rank[name] = self._lowest - 1
                return None
            found = next(down, None)
            if found == source:
                return [source, *reversed(_way_back(descendants, source))]
            if found is None:
                for name in sorted(descendants, key=rank.__getitem__):
                    self._highest = rank[name] = self._highest + 1
                return None


def _search(trail: _Trail, links: _Links) -> Iterator[str]:
    """Yield the far end of each edge, breadth first, and note in `trail` where each node was reached from."""
    queue = list(trail)
    for name in queue:
        for neighbour in links.get(name, ()):
            if neighbour not in trail:
                trail[neighbour] = name
                queue.append(neighbour)
            yield neighbour


def _way_back(trail: _Trail, end: str) -> list[str]:
    way = [end]
    while (previous := trail[way[-1]]) is not None:
        way.append(previous)
    return way
