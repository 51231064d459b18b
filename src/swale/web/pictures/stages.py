"""A run too large for boxes and lines, as stages: the nodes that lie equally far from the start."""

import heapq
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from swale.client.views import NodeView
from swale.flow.status import CANCELLED, FAILED, RUNNING, Status
from swale.web.pictures.layers import Upstreams, levels

_STAGES = 12
_CELLS = 3000
_URGENCY = {FAILED: 0, RUNNING: 1, CANCELLED: 2}


class Stage(NamedTuple):
    """The levels `first` to `last`, from 1. `stem` is what the names of its nodes begin with."""

    first: int
    last: int
    stem: str
    counts: Counter[Status]
    nodes: list[NodeView]
    """Those that are shown, in file order. Where not all are, the failed and running ones go first."""


def stages(nodes: list[NodeView], upstreams: Upstreams) -> list[Stage]:
    """In a deep graph, several levels share a stage."""
    level = levels(upstreams)
    depth = max(level.values()) + 1
    step = -(-depth // _STAGES)
    groups: list[list[NodeView]] = [[] for _ in range(0, depth, step)]
    for node in nodes:
        groups[level[node.name] // step].append(node)
    found = []
    for index, group in enumerate(groups):
        shown = group
        if len(nodes) > _CELLS:
            room = max(_CELLS * len(group) // len(nodes), 20)
            kept = heapq.nsmallest(room, enumerate(group), key=lambda pair: _URGENCY.get(pair[1].state, 3))
            shown = [group[at] for at in sorted(at for at, _ in kept)]
        stem = _shared_start([node.name for node in group]).rstrip("_0123456789")
        counts = Counter(node.state for node in group)
        found.append(
            Stage(
                index * step + 1, min((index + 1) * step, depth), stem if len(stem) > 2 else "", counts, shown
            )
        )
    return found


def _shared_start(names: list[str]) -> str:
    pairs = zip(min(names), max(names), strict=False)
    return "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
