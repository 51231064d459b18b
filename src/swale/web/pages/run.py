"""A run: its graph, its timeline or its list of nodes, above the node that is chosen."""

from collections import Counter
from typing import Any, Literal

from litestar import Response
from litestar.params import FromQuery

from swale.client.views import NodeView, RunDetail, moment, paged
from swale.errors import NotFound
from swale.flow.status import CANCELLED, FAILED, READY, RUNNING, SUCCEEDED, WAITING, Status
from swale.store.records import RunStatus
from swale.web.api.routing import Member, Name, PageNumber, Search, Serial, Swale
from swale.web.api.runs import NodeState
from swale.web.masking import params_view
from swale.web.pages.graph import upstreams
from swale.web.pages.node import Choice, Tab, node_panel
from swale.web.pictures.axis import Axis
from swale.web.pictures.layers import draw
from swale.web.pictures.stages import stages
from swale.web.rendering import Visit, render_page, shows

_ROWS = 100
_INTEREST = FAILED, RUNNING, CANCELLED, READY, WAITING


@shows("/graphs/{graph:str}/runs/{partition:str}")
def run(
    request: Visit,
    client: Swale,
    graph: Name,
    partition: Name,
    view: FromQuery[Literal["graph", "timeline", "nodes"]] = "graph",
    page: PageNumber = 1,
    search: Search = "",
    only: NodeState = None,
    all: FromQuery[bool] = False,
    node: FromQuery[str | None] = None,
    tab: FromQuery[Tab] = "log",
    attempt: Serial = None,
    member: Member = None,
    members: PageNumber = 1,
) -> Response[str]:
    key = client.connection.partition(graph, partition)
    published = client.connection.graph(graph).published
    try:
        found = client.runs.get(graph, key)
    except NotFound:
        reasons = client.why(graph, key).reasons
        return render_page(request, "no_run.html", graph=graph, key=key, reasons=reasons, published=published)
    definition, nodes = client.graphs.definition(graph, key), {each.name: each for each in found.nodes}
    shown: dict[str, Any]
    if view == "timeline":
        shown = _timeline(client, found, page, all)
    elif view == "nodes":
        shown = {"listed": client.nodes.list(found, page, _ROWS, state=only, search=search)}
    else:
        edges = upstreams(definition)
        drawing = draw(edges)
        shown = {"drawing": drawing, "stages": [] if drawing else stages(found.nodes, edges)}
    counts = Counter(each.state for each in found.nodes)
    choice = Choice(node or _most_interesting(found.nodes), tab, attempt, member, members)
    return render_page(
        request,
        "run.html",
        run=found,
        graph=definition,
        nodes=nodes,
        counts={state: counts[state] for state in Status if counts[state]},
        params=params_view(definition, found.params),
        republished=published is not None and published.definition != found.definition,
        daemons=client.daemons(),
        held=client.runs.reason(graph, key) if found.state is RunStatus.QUEUED else None,
        view=view,
        search=search,
        only=only,
        panel=node_panel(client, found, definition, nodes, choice),
        **shown,
    )


def _timeline(client: Swale, found: RunDetail, page: int, everything: bool) -> dict[str, Any]:
    """Of a run that would take several pages, the critical path is shown first."""
    spans = client.nodes.timeline(found)
    critical = [span for span in spans if span.critical]
    return {
        "axis": Axis(spans, moment(client.connection.clock.now())) if spans else None,
        "spans": paged(spans if everything or len(spans) <= _ROWS else critical, page, _ROWS),
        "started": len(spans),
        "critical": len(critical),
        "long": len(spans) > _ROWS,
        "everything": everything,
    }


def _most_interesting(nodes: list[NodeView]) -> str:
    """The first that failed, or else is under way; in a complete run, the last that did something."""
    for state in _INTEREST:
        if found := next((node for node in nodes if node.state is state), None):
            return found.name
    return next((node for node in reversed(nodes) if node.state is SUCCEEDED), nodes[0]).name


HANDLERS = [run]
