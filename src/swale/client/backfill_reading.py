"""A backfill's counts and partitions, read from the runs of its graph."""

from itertools import islice

from swale.client.backfill_views import BackfillReport, PageView, PartitionView, backfill_view
from swale.client.connection import Connection
from swale.engine.backfill_progress import Eligibility, partition_status
from swale.engine.blueprints import Blueprint
from swale.engine.inputs import Inputs
from swale.errors import NotFound, UserError
from swale.periods.eligibility import Status, Summary, eligible
from swale.store import keys
from swale.store.ledger import Ledger
from swale.store.orders import BackfillRecord
from swale.store.records import RunRecord

_LISTED = 1_000_000


class BackfillReading:
    """With `judge`, what counts as skipped is what a pass from now would leave alone.

    A preview needs no store: without one, no partition has a run.
    """

    def __init__(
        self, connection: Connection, record: BackfillRecord, blueprint: Blueprint, *, judge: bool
    ) -> None:
        self._connection = connection
        self._record = record
        self._blueprint = blueprint
        self._judge = judge
        try:
            self._ledger: Ledger | None = connection.ledger
        except NotFound:
            self._ledger = None

    def summary(self) -> Summary:
        """The counts of the whole plan."""
        ledger, record = self._ledger, self._record
        if ledger is None:
            total, mode = record.plan.count, record.options.rerun
            runs = mode != "stale" and eligible(Status.QUEUED, mode)
            return Summary(total=total, queued=total, skipped=0 if runs else total)
        inputs = Inputs(ledger, self._connection.blueprints)
        return Eligibility(ledger, inputs, record, self._blueprint).summary(ledger.alive(), judge=self._judge)

    def report(self, offset: int, limit: int) -> BackfillReport:
        """The counts, and one page of the partitions. A limit of 0 is all."""
        ledger, record, plan = self._ledger, self._record, self._record.plan
        if min(offset, limit) < 0 or min(limit or plan.count, plan.count - offset) > _LISTED:
            raise UserError(
                f"--offset and --limit cannot be negative, and at most {_LISTED:,} partitions are listed"
            )
        page = list(islice(plan.slices(record.options.reverse, offset), min(limit, _LISTED) or None))
        runs: list[RunRecord | None] = [None] * len(page)
        alive: set[str] = set()
        if ledger is not None:
            paths = [keys.run_path(record.graph, piece.key) for piece in page]
            runs = [seen.record for seen in ledger.runs(paths)]
            alive = ledger.alive()
        partitions = [
            PartitionView(
                piece.key, piece.start, piece.end, partition_status(run, record, alive), _error(run)
            )
            for piece, run in zip(page, runs, strict=True)
        ]
        return BackfillReport(
            backfill_view(record, record.owner in alive),
            record.options,
            self.summary(),
            PageView(offset, limit),
            limit > 0 and offset + limit < plan.count,
            partitions,
        )


def _error(run: RunRecord | None) -> str | None:
    return ": ".join(filter(None, run.failure)) if run and run.failure and run.settled is not None else None
