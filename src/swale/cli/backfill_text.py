"""How a backfill is shown."""

from typing import TYPE_CHECKING

from swale.cli.options import to_type
from swale.cli.streams import note, out
from swale.cli.text import table
from swale.phrases import counted

if TYPE_CHECKING:
    from swale.client.backfill_views import BackfillReport, PlanView
    from swale.periods.plans import Plan


def print_partitions(report: BackfillReport, title: str) -> None:
    """A page of a backfill's partitions, between what it covers and its counts."""
    rows = [(p.key, p.start.isoformat(), p.end.isoformat(), p.status, p.error) for p in report.partitions]
    listed = table("PARTITION START END STATUS ERROR", rows, colour=out.colour, optional=["ERROR"])
    out.lines([title, plan_line(report.backfill.graph, report.backfill.plan), *listed, counts_line(report)])
    if report.has_more:
        note(f"there are more: pass --offset {report.page.offset + report.page.limit}")


def plan_line(graph: str, plan: PlanView | Plan) -> str:
    """What a backfill covers."""
    size = counted(plan.count, f"{plan.partition} partition")
    return f"{graph}: {size} from {plan.start.isoformat()} up to {plan.end.isoformat()} ({plan.timezone})"


def counts_line(report: BackfillReport) -> str:
    """Its partitions by status."""
    summary = report.summary
    statuses = ("succeeded", "failed", "cancelled", "running", "queued")
    counts = ", ".join(f"{getattr(summary, status):,} {status}" for status in statuses)
    skipped = f"; {summary.skipped:,} skipped" if summary.skipped else ""
    return f"{counted(summary.total, 'partition')}: {counts}{skipped}"


def next_steps(report: BackfillReport) -> list[str]:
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
