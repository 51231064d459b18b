"""What is legal in a graph but may not be what its author meant."""

from collections.abc import Iterator

from swale.definition.faults import quoted
from swale.definition.graph import Graph, Node
from swale.definition.keys import NAME
from swale.definition.names import is_name
from swale.definition.templates import parse_template, strings
from swale.flow.task import TriggerRule
from swale.periods.partitions import Grid

_NAMED_NODES = 5


def notes(graph: Graph) -> list[str]:
    """The notes that `validate` prints, one a line. Nodes that earn the same note share its line."""
    by_note: dict[str, list[str]] = {}
    for node in graph.nodes:
        for note in _node_notes(node, graph):
            by_note.setdefault(note, []).append(node.name)
    return [*_graph_notes(graph), *(f"{_nodes(names)}: {note}" for note, names in by_note.items())]


def _graph_notes(graph: Graph) -> Iterator[str]:
    if graph.schedule is None:
        given = {
            "catchup": graph.catchup is not None,
            "catchup_policy": graph.catchup_policy is not None,
            "catchup_max": graph.catchup_max is not None,
            "overlap": graph.overlap != "allow",
            "deadline": graph.deadline is not None,
        }
        yield from (f"`{key}` does nothing without a schedule" for key in given if given[key])
    else:
        yield from _schedule_notes(graph, graph.schedule)
    used = {name for node in graph.nodes for name in node.resources}
    yield from (f"no node holds the resource `{name}`" for name in graph.resources if name not in used)
    for index, url in enumerate(graph.notify):
        if "{{" not in url:
            yield f"`notify.{index}` is stored as written: take any token in it from `{{{{ env.NAME }}}}`"


def _schedule_notes(graph: Graph, schedule: str) -> Iterator[str]:
    from swale.periods.cron import Cron, schedule_notes

    grid = Grid(graph.partition, graph.timezone, graph.start)
    yield from (f"schedule: {note}" for note in schedule_notes(Cron(schedule, graph.timezone), grid))
    policy = graph.effective_catchup_policy
    if graph.catchup_max is not None and policy != "all":
        yield f"`catchup_max` does nothing under the catch-up policy `{policy}`"
    if graph.deadline is not None and not graph.notify:
        yield "a missed `deadline` alerts nobody without `notify`"


def _node_notes(node: Node, graph: Graph) -> Iterator[str]:
    if node.trigger_rule is not TriggerRule.ALL_SUCCEEDED and not node.upstreams and not node.inputs:
        yield f"`trigger_rule` is `{node.trigger_rule}`, and there are no upstreams for it to judge"
    if node.retry_on == "any" and not node.retries:
        yield "`retry_on` does nothing while `retries` is 0"
    if not is_name(node.pool):
        yield f"a daemon cannot serve the pool {quoted(node.pool)}, because its name is not `{NAME}`"
    if graph.start is None and any(wanted.graph == graph.name for wanted in node.inputs):
        yield "each partition waits for an earlier one, so none can run until the graph has a `start`"
    if graph.partition == "none" and graph.schedule is None and "interval" in _roots(node):
        yield "`interval` has a value only in a partitioned graph, a scheduled run or a backfill"


def _roots(node: Node) -> set[str]:
    texts = (text for _, text in strings([node.params, node.each]))
    return {reference.root for text in texts for reference in parse_template(text).references}


def _nodes(names: list[str]) -> str:
    shown = ", ".join(map(quoted, names[:_NAMED_NODES]))
    more = f" and {len(names) - _NAMED_NODES:,} more" if len(names) > _NAMED_NODES else ""
    return f"node {shown}" if len(names) == 1 else f"nodes {shown}{more}"
