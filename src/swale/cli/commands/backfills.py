"""`swale backfills`."""

from typing import TYPE_CHECKING

import click

from swale.cli import INTERRUPTED
from swale.cli.backfill_text import next_steps, print_partitions
from swale.cli.commands.requests import answer_to
from swale.cli.options import at_least, client_option, completion, json_option
from swale.cli.streams import note, out, print_json
from swale.cli.text import paint, table, utc

if TYPE_CHECKING:
    from swale.client.backfill_views import BackfillEntry
    from swale.client.client import Client

PAGE = 1000
backfill_ids = completion(lambda client, _: (each.id for each in client.backfills.list(brief=True)))
offset_option = click.option(
    "--offset", type=at_least(0), default=0, metavar="N", help="Leave the first N partitions out of the list."
)


@click.command()
@click.argument("name", metavar="[ID]", required=False, shell_complete=backfill_ids)
@click.option("--cancel", is_flag=True, help="Cancel it, and the runs that it has in flight.")
@click.option(
    "--limit",
    type=at_least(0),
    metavar="N",
    help=f"List at most N; 0 is all.  [default: 20 backfills, or {PAGE} partitions]",
)
@offset_option
@json_option
@client_option
def backfills(
    client: Client, name: str | None, cancel: bool, limit: int | None, offset: int, as_json: bool
) -> int:
    """List the backfills, show one, or cancel one."""
    if name is None:
        if cancel or offset:
            raise click.UsageError("--cancel and --offset need the ID of a backfill")
        _list(client.backfills.list(limit=20 if limit is None else limit or 2**62), as_json)
        return 0
    if cancel:
        ticket = client.backfills.cancel(name)
        if ticket is not None and answer_to(client, ticket) is None:
            return INTERRUPTED
        if not as_json:
            out.line(f"backfill {name}: cancelled")
            return 0
    report = client.backfills.get(
        name, offset=offset, limit=PAGE if limit is None else limit, attempts=as_json
    )
    if as_json:
        print_json(report)
    else:
        print_partitions(report, f"backfill {name}: {paint(report.outcome, out.colour)}")
        note(*next_steps(report))
    return 0


def _list(found: list[BackfillEntry], as_json: bool) -> None:
    if as_json:
        print_json({"backfills": found})
        return
    rows = [
        (
            each.id,
            each.graph,
            each.outcome,
            f"{succeeded}/{total}",
            failed,
            each.plan.start.isoformat(),
            each.plan.end.isoformat(),
            utc(each.created_at),
            None if each.summary else "the counts are of its latest pass",
        )
        for each in found
        for succeeded, failed, total in [each.progress]
    ]
    header = "ID GRAPH STATE SUCCEEDED FAILED START END CREATED NOTE"
    out.lines(table(header, rows, colour=out.colour, optional=["NOTE"]))
