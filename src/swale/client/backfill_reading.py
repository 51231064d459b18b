"""A backfill's counts and partitions, read from the runs of its graph."""

from collections import Counter
from collections.abc import Callable
from itertools import islice

from swale.client.backfill_attempts import partition_attempts
from swale.client.backfill_views import BackfillReport, PageView, PartitionView, backfill_view, failure_text
from swale.client.connection import Connection
from swale.client.freshness import Freshness, rebuild_first
from swale.client.ranges import weight
from swale.engine.backfill_progress import Eligibility, existing_runs, partition_status
from swale.engine.blueprints import Blueprint
from swale.errors import UserError
from swale.periods.eligibility import Status, Summary, eligible
from swale.store import keys
from swale.store.orders import BackfillRecord
from swale.store.records import RunRecord

_LISTED = 1_000_000
_Chosen = Callable[[RunRecord | None, Status], bool]


def check_page(record: BackfillRecord, offset: int, limit: int) -> None:
    """Refuse a page of partitions that cannot be listed."""
    total = record.plan.count
    if min(offset, limit) < 0 or min(limit or total, total - offset) > _LISTED:
        raise UserError(
            f"--offset and --limit cannot be negative, and at most {_LISTED:,} partitions are listed"
        )


class BackfillReading:
    """It needs no store: without one, no partition has a run."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._ledger = connection.ledger if connection.has_store() else None
        self.alive = self._ledger.alive() if self._ledger else set()
        self.runs_read = 0

    def summary(
        self, record: BackfillRecord, most: int | None = None, chosen: _Chosen | None = None
    ) -> Summary:
        """The counts of the plan; with `most`, only of its oldest partitions, which hold that many runs.

        What is skipped is what the latest pass left alone, or with `chosen` what a pass from now would.
        """
        plan, counts, selected = record.plan, Counter[str](), 0
        runs = existing_runs(self._ledger, record) if self._ledger else iter(())
        for run in islice(runs, most):
            status = partition_status(run, record, self.alive)
            counts[status] += 1
            selected += chosen is not None and chosen(run, status)
        beyond = next(runs, None)
        total = plan.count if beyond is None else plan.index(beyond.partition) or 0
        self.runs_read += counts.total()
        absent = total - counts.total()
        counts[Status.QUEUED] += absent
        selected = selected + absent * chosen(None, Status.QUEUED) if chosen else record.selected
        return Summary(total=total, skipped=max(total - selected, 0), **counts)

    def forecast(
        self, record: BackfillRecord, blueprint: Blueprint, most: int | None
    ) -> tuple[Summary, list[str]]:
        """The counts that a pass from now would begin with, and notes on what it cannot mend."""
        connection, mode = self._connection, record.options.rerun
        if self._ledger is None:
            return self.summary(
                record, None, lambda _, status: mode != "stale" and eligible(status, mode)
            ), []
        if most is not None and mode == "stale":
            most = max(most // weight(connection, blueprint), 1)
        freshness = Freshness(self._ledger, connection.blueprints)
        summary = self.summary(record, most, Eligibility(self._ledger, freshness.mendable, record, blueprint))
        return summary, rebuild_first(freshness.behind)

    def report(
        self, record: BackfillRecord, summary: Summary, offset: int, limit: int, *, attempts: bool
    ) -> BackfillReport:
        """The counts, and one page of the partitions. A limit of 0 is all."""
        plan = record.plan
        check_page(record, offset, limit)
        page = list(islice(plan.slices(record.options.reverse, offset), min(limit, _LISTED) or None))
        runs: list[RunRecord | None] = [None] * len(page)
        if self._ledger is not None:
            paths = [keys.run_path(record.graph, piece.key) for piece in page]
            runs = [seen.record for seen in self._ledger.runs(paths)]
        judged = [(run, partition_status(run, record, self.alive)) for run in runs]
        tried = partition_attempts(self._connection, [(run, it) for run, it in judged if run and attempts])
        partitions = [
            PartitionView(
                f"{record.graph}/{piece.key}",
                piece.key,
                piece.start,
                piece.end,
                status,
                failure_text(run) if run else None,
                tried.get(piece.key, []) if attempts else None,
            )
            for piece, (run, status) in zip(page, judged, strict=True)
        ]
        return BackfillReport(
            backfill_view(record, record.owner in self.alive),
            record.options,
            summary,
            PageView(offset, limit),
            limit > 0 and offset + limit < plan.count,
            partitions,
        )
