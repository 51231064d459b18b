"""`swale backfill`."""

import os
from typing import TYPE_CHECKING, Any

import click

from swale.cli import INTERRUPTED
from swale.cli.backfill_text import counts_line, next_steps, plan_line, print_partitions
from swale.cli.commands.backfills import PAGE, backfill_ids, offset_option
from swale.cli.options import (
    at_least,
    client_option,
    json_option,
    param_option,
    select_option,
    target_argument,
    to_type,
)
from swale.cli.outcome import note_no_daemon
from swale.cli.streams import err, note, out, print_json
from swale.cli.text import paint

if TYPE_CHECKING:
    from swale.client.backfills import Prepared
    from swale.client.client import Client

_SAVED = {
    "start": "--start-date",
    "end": "--end-date",
    "partition": "--partition",
    "timezone": "--timezone",
    "params": "--param",
    "select": "--select",
}
_LEAST_CONCURRENCY = 4


@click.command()
@target_argument(required=False)
@click.option("--start-date", "start", metavar="WHEN", help="The first date, time or key.")
@click.option("--end-date", "end", metavar="WHEN", help="The last date or key, or the time to stop before.")
@click.option(
    "--partition",
    metavar="KIND",
    help="How to cut the range for an unpartitioned graph: hourly, daily (the default), weekly, monthly, "
    "yearly, or a duration.",
)
@click.option("--timezone", metavar="ZONE", help="The zone to cut it in, for an unpartitioned graph.")
@param_option
@select_option
@click.option("--continue", "resumed", metavar="ID", shell_complete=backfill_ids, help="Resume a backfill.")
@click.option(
    "--rerun",
    type=click.Choice(["failed", "missing", "stale", "all"]),
    help="Run these partitions, and not simply all that have not succeeded.",
)
@click.option("--max-parallel", type=at_least(1), default=4, metavar="N", help="Partitions at once.")
@click.option("--workers", type=at_least(1), metavar="N", help="Nodes at once within a partition.")
@click.option(
    "--concurrency",
    type=at_least(1),
    metavar="N",
    help="Nodes at once in each pool.  [default: --max-parallel times --workers, and at least 4]",
)
@click.option(
    "--retries", type=at_least(0), default=0, metavar="N", help="More tries for a failed partition."
)
@click.option(
    "--on-failure",
    type=click.Choice(["stop", "continue", "fail-fast"]),
    default="stop",
    help="After a failure: start no more partitions, go on, or cancel those that are running too.",
)
@click.option("--reverse", is_flag=True, help="Newest first.")
@click.option("--dry-run", is_flag=True, help="List the partitions, and run and write nothing.")
@click.option("--detach", is_flag=True, help="Leave it to a daemon.")
@click.option("--limit", type=at_least(0), default=PAGE, metavar="N", help="List N partitions; 0 is all.")
@offset_option
@click.option("--no-progress", is_flag=True, help="Plain lines on a terminal too.")
@json_option
@client_option
def backfill(
    client: Client,
    target: str | None,
    resumed: str | None,
    concurrency: int | None,
    dry_run: bool,
    detach: bool,
    limit: int,
    offset: int,
    no_progress: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Run a range of partitions.

    Those that are built are left alone. The backfill's ID is printed first, and --continue takes it.
    """
    if detach and concurrency is not None:
        raise click.UsageError("--concurrency cannot go with --detach: the daemon's own pools apply")
    prepared = client.backfills.count(_prepare(client, target, resumed, flags))
    page: dict[str, Any] = {"offset": offset, "limit": limit}
    if dry_run:
        report = client.backfills.preview(prepared, offset=offset, limit=limit, attempts=as_json)
        if as_json:
            print_json(report)
        else:
            print_partitions(report, f"dry run: {report.backfill.selected:,} to run")
        note(*prepared.notes)
        return 0
    if as_json:
        from swale.client.backfill_reading import check_page

        check_page(prepared.record, offset, limit)
    if detach:
        _detach(client, prepared, page if as_json else None)
        return 0
    options = prepared.record.options
    concurrency = concurrency or max(options.max_parallel * (options.workers or 1), _LEAST_CONCURRENCY)
    return _run(client, prepared, concurrency, page, as_json, not no_progress)


def _prepare(client: Client, target: str | None, resumed: str | None, flags: dict[str, Any]) -> Prepared:
    from swale.store.orders import BackfillOptions

    saved = {name: flags.pop(name) for name in _SAVED}
    options = BackfillOptions(**flags)
    if resumed is None:
        if target is None or saved["start"] is None or saved["end"] is None:
            raise click.UsageError("a new backfill needs a FILE or GRAPH, --start-date and --end-date")
        return client.backfills.plan(target, options=options, **saved)
    if given := [flag for name, flag in _SAVED.items() if saved[name] not in (None, (), {})]:
        raise click.UsageError(
            f"{', '.join(given)} cannot go with --continue, which uses what the backfill was created with"
        )
    prepared = client.backfills.resume(resumed, options)
    graph = prepared.graph
    if target not in (None, graph.name) and not _names_file(target or "", graph.file):
        raise click.UsageError(f"backfill {resumed} is of {graph.file or graph.name}, and not of {target}")
    return prepared


def _names_file(target: str, file: str | None) -> bool:
    spellings = target, target.rpartition(":")[0]
    return file is not None and os.path.realpath(file) in map(os.path.realpath, spellings)


def _detach(client: Client, prepared: Prepared, page: dict[str, Any] | None) -> None:
    from swale.engine.claims import why_unserved

    name = client.backfills.detach(prepared)
    (out if page is None else err).line(name)
    watch = f"a daemon runs it: watch it with `{to_type('backfills', name)}`"
    note(plan_line(prepared.record.graph, prepared.record.plan), *prepared.notes, watch)
    note_no_daemon(client, "the backfill")
    if unserved := why_unserved(prepared.graph, [daemon.pools for daemon in client.daemons()]):
        note(f"the backfill waits, since {unserved}")
    if page is not None:
        print_json(client.backfills.get(name, **page))


def _run(
    client: Client, prepared: Prepared, concurrency: int, page: dict[str, Any], as_json: bool, live: bool
) -> int:
    from swale.cli.tally import Tally

    tally = Tally(prepared, as_json=as_json, progress=live)
    with tally.listening() as listener:
        name = client.backfills.run(prepared, concurrency=concurrency, listener=listener)
    if tally.record is None:
        err.line("interrupted before the backfill began")
        return INTERRUPTED
    report = client.backfills.get(name, **page) if as_json else client.backfills.get(name, attempts=False)
    stream = tally.stream
    stream.lines([f"backfill {name}: {paint(report.outcome, stream.colour)}", counts_line(report)])
    note(*next_steps(report))
    if as_json:
        print_json(report)
    return 0 if report.ok else 1
