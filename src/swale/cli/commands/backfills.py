"""`swale backfills`, and how a backfill is shown."""

from typing import TYPE_CHECKING

import click

from swale.cli import INTERRUPTED
from swale.cli.commands.requests import answer_to
from swale.cli.options import at_least, client_option, completion, json_option, to_type
from swale.cli.streams import note, out, print_json
from swale.cli.text import paint, table, utc
from swale.phrases import counted

if TYPE_CHECKING:
    from swale.client.backfill_views import BackfillReport, BackfillView, PlanView
    from swale.client.client import Client
    from swale.periods.plans import Plan

PAGE = 1000
backfill_ids = completion(lambda client, _: (each.id for each in client.backfills.list()))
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
    client: "Client", name: str | None, cancel: bool, limit: int | None, offset: int, as_json: bool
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
    report = client.backfills.get(name, offset=offset, limit=PAGE if limit is None else limit)
    if as_json:
        print_json(report)
    else:
        print_partitions(report, f"backfill {name}: {paint(report.backfill.state, out.colour)}")
        note(*next_steps(report))
    return 0


def _list(found: list["BackfillView"], as_json: bool) -> None:
    if as_json:
        print_json({"backfills": found})
        return
    rows = [
        (
            each.id,
            each.graph,
            each.state,
            f"{each.succeeded}/{each.selected}",
            each.failed,
            each.plan.start.isoformat(),
            each.plan.end.isoformat(),
            utc(each.created_at),
        )
        for each in found
    ]
    out.lines(table("ID GRAPH STATE SUCCEEDED FAILED START END CREATED", rows, colour=out.colour))


def print_partitions(report: "BackfillReport", title: str) -> None:
    """A page of a backfill's partitions, between what it covers and its counts."""
    rows = [(p.key, p.start.isoformat(), p.end.isoformat(), p.status, p.error) for p in report.partitions]
    listed = table("PARTITION START END STATUS ERROR", rows, colour=out.colour, optional=["ERROR"])
    out.lines([title, plan_line(report.backfill.graph, report.backfill.plan), *listed, counts_line(report)])
    if report.has_more:
        note(f"there are more: pass --offset {report.page.offset + report.page.limit}")


def plan_line(graph: str, plan: "PlanView | Plan") -> str:
    """What a backfill covers."""
    size = counted(plan.count, f"{plan.partition} partition")
    return f"{graph}: {size} from {plan.start.isoformat()} up to {plan.end.isoformat()} ({plan.timezone})"


def counts_line(report: "BackfillReport") -> str:
    """Its partitions by status."""
    summary = report.summary
    statuses = ("succeeded", "failed", "cancelled", "running", "queued")
    counts = ", ".join(f"{getattr(summary, status):,} {status}" for status in statuses)
    skipped = f"; {summary.skipped:,} skipped" if summary.skipped else ""
    return f"{counted(summary.total, 'partition')}: {counts}{skipped}"


def next_steps(report: "BackfillReport") -> list[str]:
    """Notes on what a backfill has left undone."""
    backfill, summary = report.backfill, report.summary
    notes = [backfill.error] if backfill.error else []
    if backfill.state in ("active", "queued"):
        return notes
    if failed := next((each for each in report.partitions if each.status == "failed"), None):
        notes.append(f"see a failure's log with `{to_type('logs', backfill.graph, failed.key)}`")
    if backfill.state != "complete" or summary.succeeded < summary.total:
        notes.append(f"resume it with `{to_type('backfill', '--continue', backfill.id)}`")
    elif summary.skipped and report.options.rerun is None:
        notes.append("built partitions were left alone: --rerun stale rebuilds what has changed in them")
    return notes
