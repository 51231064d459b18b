"""The panel of a run's page that shows one node: its attempts, and its log, output or definition."""

from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

import msgspec

from swale.client.connection import check_node, task_name
from swale.client.outputs import output_json
from swale.client.views import AttemptView, NodeView, Page, RunDetail
from swale.definition.graph import Graph
from swale.errors import NotFound, UserError
from swale.flow.status import FAILED
from swale.web.api.logs import LogView, find_log, read_text
from swale.web.api.routing import PREFIX, Swale
from swale.web.masking import node_view

Tab = Literal["log", "output", "definition"]

_LOG_BYTES = 128 * 1024
_OUTPUT_BYTES = 64 * 1024
_MEMBERS = 200


class Choice(NamedTuple):
    """What the link asks for. `members` is the page of a mapped node's members."""

    node: str
    tab: Tab
    attempt: int | None
    member: int | None
    members: int


class Excerpt(NamedTuple):
    """As much of an output as a page shows, or why there is none."""

    text: str
    cut: bool = False
    missing: bool = False


class Panel(msgspec.Struct, frozen=True):
    """`task` is the node, or its chosen `member`. `query` names the attempt to the API, below `url`."""

    node: NodeView
    task: NodeView
    member: int | None
    members: Page[NodeView] | None
    attempt: AttemptView | None
    upstreams: list[NodeView]
    downstreams: list[NodeView]
    url: str
    query: str
    tab: Tab
    log: LogView | None
    log_cut: bool
    output: Excerpt | None
    definition: dict[str, Any]


def node_panel(
    client: Swale, run: RunDetail, graph: Graph, nodes: dict[str, NodeView], choice: Choice
) -> Panel:
    """Only what the open tab shows is read."""
    blueprint, name, member = client.connection.blueprints[run.definition], choice.node, choice.member
    check_node(blueprint, name)
    task = node = nodes[name]
    members = None
    if node.members is not None:
        if member is None and node.state is FAILED and choice.tab == "log" and choice.attempt is None:
            member = client.nodes.first_member(run, name, FAILED)
        page = choice.members if member is None else member // _MEMBERS + 1
        members = client.nodes.members(run, node, page, _MEMBERS)
    if member is not None:
        found = [each for each in members.items if each.name == task_name(name, member)] if members else []
        if not found:
            raise NotFound(f"`{name}` does not have a member {member} on record")
        task = found[0]
    wanted = (each for each in reversed(task.attempts) if choice.attempt in (None, each.serial))
    attempt = next(wanted, None)
    log = None
    # A mapped node runs nothing itself: its members have the logs.
    if choice.tab == "log" and attempt is not None and task.members is None and not run.expired:
        source = find_log(client, run.graph, run.partition, name, member, attempt.serial)
        log = read_text(client, source, -_LOG_BYTES, _LOG_BYTES)
    named = {"member": member, "attempt": attempt and attempt.serial}
    return Panel(
        node,
        task,
        member,
        members,
        attempt,
        [nodes[other] for other in blueprint.tasks.upstreams(name)],
        [nodes[other] for other in blueprint.tasks.downstreams(name)],
        f"{PREFIX}/graphs/{run.graph}/runs/{run.partition}/nodes/{name}",
        urlencode({key: value for key, value in named.items() if value is not None}),
        choice.tab,
        log,
        log is not None and log.next > _LOG_BYTES,
        _output(client, run, name, member, choice.attempt) if choice.tab == "output" else None,
        node_view(graph, name),
    )


def _output(client: Swale, run: RunDetail, node: str, member: int | None, attempt: int | None) -> Excerpt:
    try:
        data = output_json(
            client.connection, run.graph, run.partition, node, raw=False, member=member, attempt=attempt
        )
    except UserError as error:
        return Excerpt(str(error), missing=True)
    if len(data) > _OUTPUT_BYTES:
        return Excerpt(data[:_OUTPUT_BYTES].decode(errors="replace"), cut=True)
    return Excerpt(msgspec.json.format(data).decode())
