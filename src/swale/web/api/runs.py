"""Runs, their nodes, and the requests that steer them."""

from typing import Annotated, Any

from litestar.params import JSONBody, QueryParameter

from swale.client.requests import AnswerView, Ticket
from swale.client.timeline import Span
from swale.client.views import NodeView, Page, RunView, View, paged
from swale.flow import Status
from swale.web.api.routing import (
    Before,
    Limit,
    Listing,
    Member,
    Name,
    Order,
    PageNumber,
    PerPage,
    Search,
    Serial,
    Swale,
    changes,
    reads,
)

RUNS = "/graphs/{graph:str}/runs"
RUN = RUNS + "/{partition:str}"
NODE = RUN + "/nodes/{node:str}"

NodeState = Annotated[Status | None, QueryParameter(name="state", description="Only nodes in this state.")]


class StartOrder(Order, frozen=True):
    """The partitions to run. A param given as text is converted to its default's type."""

    partitions: list[str]
    params: dict[str, Any] = {}


class RerunOrder(Order, frozen=True):
    """Without a `node`, all that failed. `current` moves the run to the published definition."""

    node: str | None = None
    current: bool = False


class RequestView(View, frozen=True):
    """A request. Its `answer` is null until an engine has applied it."""

    id: str
    answer: AnswerView | None


class OutputView(View, frozen=True):
    """What a node returned."""

    output: Any


def run_listing(client: Swale, graph: str, limit: int, before: str | None) -> Listing[RunView]:
    """A graph's runs, newest first."""
    runs = client.runs.list(graph, limit=limit + 1, before=before)[::-1]
    return Listing(runs[:limit], runs[limit - 1].partition if len(runs) > limit else None)


@reads(RUNS)
def list_runs(client: Swale, graph: Name, limit: Limit = 50, before: Before = None) -> Listing[RunView]:
    """A graph's runs, newest first."""
    return run_listing(client, graph, limit, before)


@changes(RUNS, status_code=202)
def start(client: Swale, graph: Name, data: JSONBody[StartOrder]) -> Ticket:
    """Ask a daemon to run the partitions that have no run, from the published definition."""
    return client.requests.start(graph, data.partitions, data.params)


@reads(RUN)
def get_run(client: Swale, graph: Name, partition: Name) -> RunView:
    """A run. The partition is a key in any spelling, or `latest`."""
    return client.runs.summary(graph, partition)


@changes(RUN + "/rerun", status_code=202)
def rerun(client: Swale, graph: Name, partition: Name, data: JSONBody[RerunOrder | None] = None) -> Ticket:
    """Ask for a node, or all that failed, to run again."""
    order = data or RerunOrder()
    return client.requests.rerun(graph, partition, order.node, current=order.current)


@changes(RUN + "/cancel", status_code=202)
def cancel(client: Swale, graph: Name, partition: Name) -> Ticket:
    """Ask for a run that has not settled to be cancelled."""
    return client.requests.cancel(graph, partition)


@reads("/requests/{id:str}")
def get_request(client: Swale, id: Name) -> RequestView:
    """What became of a request."""
    return RequestView(id, client.requests.answer(id))


@reads(RUN + "/nodes")
def list_nodes(
    client: Swale,
    graph: Name,
    partition: Name,
    page: PageNumber = 1,
    per_page: PerPage = 100,
    only: NodeState = None,
    search: Search = "",
) -> Page[NodeView]:
    """A run's nodes in file order, each with its attempts and the reason for its state."""
    return client.nodes.list(client.runs.get(graph, partition), page, per_page, state=only, search=search)


@reads(RUN + "/timeline")
def get_timeline(
    client: Swale, graph: Name, partition: Name, page: PageNumber = 1, per_page: PerPage = 100
) -> Page[Span]:
    """The nodes that have started, earliest first, with those of the critical path marked."""
    return paged(client.nodes.timeline(client.runs.get(graph, partition)), page, per_page)


@reads(NODE)
def get_node(client: Swale, graph: Name, partition: Name, node: Name) -> NodeView:
    """One node of a run."""
    return client.runs.node(graph, partition, node)


@reads(NODE + "/members")
def list_members(
    client: Swale, graph: Name, partition: Name, node: Name, page: PageNumber = 1, per_page: PerPage = 100
) -> Page[NodeView]:
    """The members of a mapped node, in item order."""
    run = client.runs.summary(graph, partition)
    return client.nodes.members(run, client.runs.node(graph, run.partition, node), page, per_page)


@reads(NODE + "/output")
def get_output(
    client: Swale, graph: Name, partition: Name, node: Name, member: Member = None, attempt: Serial = None
) -> OutputView:
    """A node's output, always with secrets masked."""
    return OutputView(client.output(graph, partition, node, member=member, attempt=attempt))


HANDLERS = [
    list_runs, start, get_run, rerun, cancel, get_request,
    list_nodes, get_timeline, get_node, list_members, get_output,
]  # fmt: skip
