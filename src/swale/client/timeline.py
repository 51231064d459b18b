"""When the nodes of a run ran, and which of them decided how long it took."""

from datetime import datetime

from swale.client.views import AttemptView, NodeView, View
from swale.flow import Status, TaskGraph
from swale.store.records import UNDER_WAY


class Span(View, frozen=True):
    """A node from its first attempt's start to its last one's end, which is null while that is live."""

    node: str
    state: Status
    started: datetime
    ended: datetime | None
    critical: bool
    attempts: list[AttemptView]


def timeline(nodes: list[NodeView], tasks: TaskGraph, now: datetime) -> list[Span]:
    """The nodes that have started, earliest first.

    The critical path ends at the node that ended last, and goes back through the upstream that each node
    waited for longest. It passes through nodes that did not run.
    """
    started = {node.name: node for node in nodes if node.attempts}
    ends = {name: _end(node) or now for name, node in started.items()}
    causes = {node.name: node.reason.names for node in nodes if node.state is Status.BLOCKED}
    # A node that did not run became final when its cause did, or else when its last upstream did.
    final, awaited = dict(ends), {}
    for name in tasks.topological_order():
        upstreams = tasks.upstreams(name)
        if causes.get(name):
            upstreams = [
                other for other in upstreams if other in causes[name] or causes.get(other) == causes[name]
            ]
        if over := [other for other in upstreams if other in final]:
            awaited[name] = max(over, key=final.__getitem__)
            final.setdefault(name, final[awaited[name]])
    critical = set()
    last = max(ends, key=ends.__getitem__, default=None)
    while last is not None:
        critical.add(last)
        last = awaited.get(last)
    spans = [
        Span(name, node.state, node.attempts[0].started, _end(node), name in critical, node.attempts)
        for name, node in started.items()
    ]
    return sorted(spans, key=lambda span: span.started)


def _end(node: NodeView) -> datetime | None:
    """An attempt that lost its engine has no end on record, and is taken to have ended as it began."""
    last = node.attempts[-1]
    return last.ended or (None if last.state in UNDER_WAY else last.started)
