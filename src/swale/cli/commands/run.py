"""`swale run`."""

from typing import TYPE_CHECKING, Literal

import click
from msgspec.structs import asdict

from swale.cli import INTERRUPTED
from swale.cli.options import FILE, KEY, at_least, client_option, json_option, param_option, select_option
from swale.cli.outcome import aftermath, run_line, view_line
from swale.cli.streams import note, print_json
from swale.cli.text import some

if TYPE_CHECKING:
    from swale.client.client import Client


@click.command()
@click.argument("file", type=FILE)
@click.option("--partition", type=KEY, metavar="KEY", help="The partition to run, such as 20260915.")
@param_option
@select_option
@click.option(
    "--rerun",
    type=click.Choice(["failed", "stale", "all"]),
    help="Run these nodes of an existing run again, from the file as it is now.",
)
@click.option("--concurrency", type=at_least(1), default=4, metavar="N", help="Nodes at once in each pool.")
@json_option
@client_option
def run(
    client: Client,
    file: str,
    partition: str | None,
    params: dict[str, str],
    select: tuple[str, ...],
    rerun: Literal["failed", "stale", "all"] | None,
    concurrency: int,
    as_json: bool,
) -> int:
    """Run one partition of a graph, or resume it.

    Typed again, it goes on where it stopped and tries failed nodes again. It never repeats a success unasked.
    """
    from swale.cli.transcript import Transcript

    transcript = Transcript(as_json=as_json)
    with transcript.listening() as listener:
        result = client.run(
            file,
            partition,
            params=params,
            select=select,
            rerun=rerun,
            concurrency=concurrency,
            listener=listener,
        )
    summary, stream = result.run, transcript.stream
    if summary is None:
        return INTERRUPTED
    complete = summary.state == "complete"
    wanted = as_json or (not result.interrupted and (summary.select or not complete))
    detail = client.runs.get(summary.graph, summary.partition) if wanted else None
    notes = []
    if not result.interrupted:
        if detail is not None:
            # A node that was not selected has no record, so the engine has not spoken of it.
            untold = (n for n in detail.nodes if n.state == "skipped" and n.name not in transcript.told)
            stream.lines(view_line(node, stream.colour) for node in untold)
            notes = aftermath(detail)
        stream.line(run_line(summary.graph, summary.partition, summary.state, stream.colour))
    if summary.state == "cancelled":
        notes.append("the run was cancelled: pass --rerun failed to take it up again")
    if nodes := result.changed or result.outdated:
        what = "changed since this run" if result.changed else "made from inputs that have changed since"
        them = "it" if len(nodes) == 1 else "them"
        notes.append(f"{what}: {some(nodes)}; pass --rerun stale to run {them} again")
    note(*notes, *result.notes)
    if as_json and detail is not None:
        print_json(asdict(detail) | {"changed": result.changed})
    return INTERRUPTED if result.interrupted else 0 if complete else 1
