"""A graph drawn from left to right: each node in a column after its upstreams, with few crossings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

MOST_NODES = 120
MOST_EDGES = 600
"""Past either, boxes and lines are no longer readable."""

HEIGHT = 46
_WIDTHS = 132, 230
_GAP_X, _GAP_Y, _LANE, _MARGIN = 44, 14, 2, 18
_SWEEPS = 6

Upstreams = Mapping[str, Sequence[str]]
_Place = tuple[str, int]
"""A node in its column, or the lane in which its edges cross a later one."""


class Box(NamedTuple):
    """Where a node is drawn."""

    name: str
    x: int
    y: int
    width: int


class Edge(NamedTuple):
    """An SVG path from an upstream to a node."""

    source: str
    target: str
    path: str


class Drawing(NamedTuple):
    """Boxes, column by column from the top, and the edges between them."""

    width: int
    height: int
    boxes: list[Box]
    edges: list[Edge]


def levels(upstreams: Upstreams) -> dict[str, int]:
    """The length of the longest way to each node. Unknown upstreams are ignored, and a cycle is cut."""
    found: dict[str, int] = {}
    entered: set[str] = set()
    pending = list(reversed(list(upstreams)))
    while pending:
        name = pending[-1]
        if name not in entered:
            entered.add(name)
            pending += (other for other in upstreams[name] if other in upstreams and other not in entered)
        elif pending.pop() not in found:
            found[name] = 1 + max((found.get(other, -1) for other in upstreams[name]), default=-1)
    return found


def draw(upstreams: Upstreams, label: Mapping[str, int] | None = None) -> Drawing | None:
    """None if the graph is empty or too large. `label` is the length of a box's text, if not its name."""
    if not 0 < len(upstreams) <= MOST_NODES or sum(map(len, upstreams.values())) > MOST_EDGES:
        return None
    sizes = label or {}
    return _draw(tuple((name, tuple(each), sizes.get(name, len(name))) for name, each in upstreams.items()))


@lru_cache(maxsize=64)
def _draw(nodes: tuple[tuple[str, tuple[str, ...], int], ...]) -> Drawing:
    level = levels({name: above for name, above, _ in nodes})
    pairs = [
        (other, name)
        for name, above, _ in nodes
        for other in dict.fromkeys(above)
        if level.get(other, level[name]) < level[name]
    ]
    # A node without upstreams stands next to its first consumer.
    for name in level.keys() - {target for _, target in pairs}:
        level[name] = min((level[target] - 1 for source, target in pairs if source == name), default=0)
    routes = [[(a, at) for at in range(level[a], level[b])] + [(b, level[b])] for a, b in pairs]
    columns: list[list[_Place]] = [[] for _ in range(max(level.values()) + 1)]
    boxed = {(name, level[name]): size for name, _, size in nodes}
    for place in dict.fromkeys([*boxed, *(place for route in routes for place in route)]):
        columns[place[1]].append(place)
    heights = {place: HEIGHT if place in boxed else _LANE for column in columns for place in column}
    middle = _arrange(columns, dict.fromkeys(step for route in routes for step in pairwise(route)), heights)
    top = min(middle[place] - heights[place] / 2 for place in middle) - _MARGIN
    y = {place: round(middle[place] - top) for place in middle}
    longest = (max(boxed.get(place, 0) for place in column) for column in columns)
    widths = [min(max(round(52 + 7.2 * size), _WIDTHS[0]), _WIDTHS[1]) for size in longest]
    x = [_MARGIN + sum(widths[:at]) + at * _GAP_X for at in range(len(columns))]
    return Drawing(
        x[-1] + widths[-1] + _MARGIN,
        max(y[place] + heights[place] // 2 for place in y) + _MARGIN,
        [
            Box(name, x[at], y[name, at] - HEIGHT // 2, widths[at])
            for column in columns
            for name, at in column
            if (name, at) in boxed
        ],
        [Edge(route[0][0], route[-1][0], _path(route, x, widths, y)) for route in routes],
    )


def _arrange(
    columns: list[list[_Place]], steps: Iterable[tuple[_Place, _Place]], heights: Mapping[_Place, int]
) -> dict[_Place, float]:
    """Sweep to and fro, moving each place towards its neighbours in the column just passed."""
    before, after = defaultdict(list), defaultdict(list)
    for source, target in steps:
        before[target].append(source)
        after[source].append(target)
    middle: dict[_Place, float] = {}
    for column in columns:
        middle |= _spread(column, dict.fromkeys(column, 0.0), heights)
    for neighbours, order in [(before, columns), (after, columns[::-1])] * _SWEEPS + [(before, columns)]:
        for column in order:
            wanted = {
                place: fmean([middle[other] for other in neighbours[place] or [place]]) for place in column
            }
            column.sort(key=wanted.__getitem__)
            middle |= _spread(column, wanted, heights)
    return middle


def _spread(
    column: list[_Place], wanted: Mapping[_Place, float], heights: Mapping[_Place, int]
) -> dict[_Place, float]:
    """The middles nearest to those wanted that keep the order and do not overlap.

    Neighbours that would overlap are joined into a block, which stands at the mean of what they want.
    """
    packed, bottom = [], 0.0
    blocks: list[tuple[float, int]] = []
    for place in column:
        packed.append(bottom + heights[place] / 2)
        bottom += heights[place] + _GAP_Y
        total, count = wanted[place] - packed[-1], 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            other, more = blocks.pop()
            total, count = total + other, count + more
        blocks.append((total, count))
    shifts = (total / count for total, count in blocks for _ in range(count))
    return {place: at + shift for place, at, shift in zip(column, packed, shifts, strict=True)}


def _path(route: list[_Place], x: list[int], widths: list[int], y: Mapping[_Place, int]) -> str:
    first = route[0][1]
    parts = [f"M{x[first] + widths[first]} {y[route[0]]}"]
    for source, target in pairwise(route):
        at = target[1]
        bend = x[at] - _GAP_X // 2
        parts.append(f"C{bend} {y[source]} {bend} {y[target]} {x[at] - 6} {y[target]}")
        parts.append(f"H{x[at] - 1 if target is route[-1] else x[at] + widths[at]}")
    return "".join(parts)
