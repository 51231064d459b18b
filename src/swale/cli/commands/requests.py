"""`swale start`, `swale rerun` and `swale cancel`."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from swale.cli import INTERRUPTED
from swale.cli.options import (
    KEY,
    client_option,
    graph_argument,
    node_argument,
    param_option,
    partition_argument,
)
from swale.cli.outcome import aftermath, note_no_daemon, run_line, view_line
from swale.cli.streams import err, note, out
from swale.errors import Refused, UserError

if TYPE_CHECKING:
    from swale.client.client import Client
    from swale.client.requests import Ticket

_ENDED = ("succeeded", "failed", "cancelled", "skipped")
_LOOK_SECONDS = 0.25

wait_option = click.option("--wait", is_flag=True, help="Wait until the request has been applied.")
follow_option = click.option(
    "--follow", is_flag=True, help="Wait until the run has settled, and exit with its status."
)


@click.command()
@graph_argument()
@click.argument("partitions", metavar="PARTITION...", type=KEY, nargs=-1, required=True)
@param_option
@wait_option
@follow_option
@client_option
def start(
    client: Client,
    graph: str,
    partitions: tuple[str, ...],
    params: dict[str, str],
    wait: bool,
    follow: bool,
) -> int:
    """Ask a daemon to run partitions of a published graph.

    A partition that has a run is left alone. An unpartitioned graph takes any key, such as `none`.
    """
    return see_through(client, lambda: client.requests.start(graph, partitions, params), wait, follow)


@click.command()
@graph_argument()
@partition_argument()
@node_argument(required=False)
@click.option("--current", is_flag=True, help="Move the run to the published definition first.")
@wait_option
@follow_option
@client_option
def rerun(
    client: Client, graph: str, partition: str, node: str | None, current: bool, wait: bool, follow: bool
) -> int:
    """Ask for a node to run again, or all that failed.

    What depends on a node that had succeeded runs again after it.
    """
    return see_through(
        client, lambda: client.requests.rerun(graph, partition, node, current=current), wait, follow
    )


@click.command()
@graph_argument()
@partition_argument()
@wait_option
@follow_option
@client_option
def cancel(client: Client, graph: str, partition: str, wait: bool, follow: bool) -> int:
    """Ask for a run to be cancelled."""
    return see_through(client, lambda: client.requests.cancel(graph, partition), wait, follow)


def see_through(client: Client, submit: Callable[[], Ticket], wait: bool, follow: bool) -> int:
    """Make a request, report on it for as long as was asked, and give the exit code."""
    try:
        ticket = submit()
    except UserError as error:
        raise Refused(f"refused, {error}") from None
    if not (wait or follow):
        out.line(f"request {ticket.id}: written, the daemon applies it at its next sync pass")
    if not ticket.engine_alive:
        note_no_daemon(client, "the request")
    if not (wait or follow):
        return 0
    if (answer := answer_to(client, ticket)) is None:
        return INTERRUPTED
    out.line(f"request {ticket.id}: {answer}")
    try:
        completed = [_follow(client, ticket.graph, key) for key in dict.fromkeys(ticket.partitions) if follow]
    except KeyboardInterrupt:
        err.line("interrupted, the run goes on")
        return INTERRUPTED
    return 0 if all(completed) else 1


def answer_to(client: Client, ticket: Ticket) -> str | None:
    """What an engine has made of a request, or None if the wait is interrupted. A refusal is raised."""
    try:
        answer = client.requests.wait(ticket.id)
    except KeyboardInterrupt:
        answer = None
    if answer is None:
        err.line(f"interrupted, request {ticket.id} stays in the store")
        return None
    if answer.refused:
        raise Refused(f"request {ticket.id}: refused, {answer.text}")
    return answer.text


def _follow(client: Client, graph: str, partition: str) -> bool:
    """Print the run's nodes as they end. True if it is complete."""
    told: set[str] = set()
    attended = True
    while True:
        began = time.monotonic()
        run = client.runs.get(graph, partition)
        lines = [view_line(node, out.colour) for node in run.nodes if node.state in _ENDED]
        out.lines(line for line in lines if line not in told)
        told.update(lines)
        if run.settled is not None:
            out.line(run_line(graph, partition, run.state, out.colour))
            note(*aftermath(run))
            return run.state == "complete"
        if run.interrupted:
            raise Refused(f"{graph}/{partition}: {client.runs.reason(graph, partition)}")
        was_attended, attended = attended, bool(client.engines())
        if was_attended and not attended:
            note_no_daemon(client, "the run")
        # A large run is read less often, so that watching it takes a small part of a core.
        client.runs.wait(graph, partition, max(_LOOK_SECONDS, 10 * (time.monotonic() - began)))
