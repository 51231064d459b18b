"""What has become of a node, a run or a request, in the same words for every command."""

from collections import defaultdict
from typing import TYPE_CHECKING

from swale.cli.options import to_type
from swale.cli.streams import note
from swale.cli.text import first_line, indented, paint, some

if TYPE_CHECKING:
    from swale.client.client import Client
    from swale.client.views import NodeView, RunDetail

_CAUSES = 3


def node_line(name: str, state: str, instance: str | None, detail: str | None, colour: bool) -> str:
    """`detail` is the reason for a skip, or an error, which gets lines of its own."""
    word = paint(state, True) if colour else state
    if state == "skipped":
        return f"  {name}: {word} ({first_line(detail or 'it was not needed')})"
    if detail is None:
        return f"  {name}: {word} ({instance})"
    return f"  {name}: {word} ({instance})\n    {indented(detail, 4)}"


def view_line(node: NodeView, colour: bool) -> str:
    """The line of a node that has ended."""
    detail = node.reason.text if node.state == "skipped" else node.error
    return node_line(node.name, node.state, node.run_id, detail, colour)


def run_line(graph: str, partition: str, state: str, colour: bool) -> str:
    """The line of a run that has settled."""
    return f"{graph}/{partition}: {paint(state, colour)}"


def note_no_daemon(client: Client, what: str) -> None:
    """If no daemon is alive, say that `what` waits for one."""
    if not client.daemons():
        note(f"no daemon is alive on this store, so {what} waits: start `{to_type('daemon')}`")


def aftermath(run: RunDetail) -> list[str]:
    """Notes on a run that is not complete: what did not run, and where to look."""
    blocked: dict[str, list[str]] = defaultdict(list)
    for node in run.nodes:
        if node.state == "blocked":
            blocked[node.reason.text].append(node.name)
    notes = [f"blocked because {cause}: {some(names)}" for cause, names in blocked.items()]
    if len(notes) > _CAUSES:
        notes[_CAUSES:] = [f"more are blocked: see `{to_type('why', run.graph, run.partition)}`"]
    failed = next((node for node in run.nodes if node.name == run.failed_node), None)
    if failed is not None and (failed.attempts or failed.members):
        notes.append(f"see the log with `{to_type('logs', run.graph, run.partition, failed.name)}`")
    return notes
