"""A `Graph` as the scheduler sees it."""

from functools import lru_cache

from swale.definition.graph import Graph, Node
from swale.flow import Calendar, OnFailure, ResourceRequest, RetryPolicy, Task, TaskGraph, Window


def task_graph(graph: Graph) -> TaskGraph:
    """A task for each node. One with a `when`, an `each` or inputs from other runs waits at its gate."""
    return TaskGraph(_task(graph, node) for node in graph.nodes)


def capacities(graph: Graph) -> dict[str, int]:
    """The graph's resources, under the names that its tasks ask for them by. No pool has such a name."""
    return {f"{graph.name}.{name}": capacity for name, capacity in graph.resources.items()}


def _inherited_policy(graph: Graph, node: Node) -> OnFailure:
    """The graph's `on_failure`, except that only a check's own `continue` lets what it failed be consumed."""
    lenient = node.checks is not None and graph.on_failure is OnFailure.CONTINUE
    return OnFailure.SKIP_DEPENDENTS if lenient else graph.on_failure


def _task(graph: Graph, node: Node) -> Task:
    resources: tuple[ResourceRequest, ...] = ()
    if node.resources:
        resources = tuple(ResourceRequest(f"{graph.name}.{name}", n) for name, n in node.resources.items())
    calendar = None
    if node.windows:
        calendar = Calendar(tuple(Window(w.start, w.end, w.days) for w in node.windows), graph.timezone)
    return Task(
        node.name,
        node.upstreams,
        node.priority,
        resources,
        _retry_policy(node.retries, node.backoff, node.max_backoff),
        calendar,
        None,
        node.trigger_rule,
        node.on_failure or _inherited_policy(graph, node),
        node.pool,
        node.guards,
        node.when is not None or node.each is not None or bool(node.inputs),
    )


@lru_cache(maxsize=256)
def _retry_policy(retries: int, backoff: float, max_backoff: float) -> RetryPolicy:
    return RetryPolicy(max_attempts=retries + 1, backoff=backoff, max_backoff=max_backoff)
