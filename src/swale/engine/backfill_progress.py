"""How far a backfill has got. Its partitions are the graph's ordinary runs, so that is read from them."""

import heapq
from collections.abc import Callable, Container, Iterator, Mapping
from itertools import takewhile

from msgspec.structs import replace

from swale.engine.blueprints import Blueprint
from swale.engine.selection import selected
from swale.flow.status import CANCELLED, FAILED
from swale.periods.eligibility import Status, eligible
from swale.periods.tangles import in_time_order, sort_bounds
from swale.store import keys
from swale.store.ledger import Ledger, decode
from swale.store.orders import BackfillRecord
from swale.store.records import NodeRecord, RunRecord, RunStatus

_SETTLED = {RunStatus.FAILED: Status.FAILED, RunStatus.CANCELLED: Status.CANCELLED}


def existing_runs(ledger: Ledger, backfill: BackfillRecord, *, reverse: bool = False) -> Iterator[RunRecord]:
    """The runs of the plan's partitions, in order. The cost is theirs, whatever the size of the plan."""
    plan = backfill.plan
    low, high = sort_bounds(plan.grid, plan.slice(0).key, plan.slice(-1).key)

    def under(prefix: str) -> Iterator[tuple[str, RunRecord]]:
        rows = ledger.rows(prefix, start=prefix + (high if reverse else low), reverse=reverse, page=500)
        for key, raw in takewhile(lambda row: low <= row[0][len(prefix) :] <= high, rows):
            yield key[len(prefix) :], decode(key, raw, RunRecord)

    both = under(keys.runs(backfill.graph)), under(keys.expired_runs(backfill.graph))
    stored = (run for _, run in heapq.merge(*both, key=lambda pair: pair[0], reverse=reverse))
    following = -1
    for run in in_time_order(plan.grid, stored, lambda run: run.partition, reverse=reverse):
        if (position := plan.index(run.partition, following)) is not None:
            following = position + (-1 if reverse else 1)
            yield run


def partition_status(run: RunRecord | None, backfill: BackfillRecord, alive: Container[str]) -> Status:
    """A run that was interrupted counts as cancelled, and one that lacks nodes that are wanted as queued."""
    if run is None:
        return Status.QUEUED
    if run.settled is None:
        if run.owner in alive:
            return Status.RUNNING
        return Status.QUEUED if run.state is RunStatus.QUEUED or run.for_daemon else Status.CANCELLED
    if run.state is RunStatus.COMPLETE:
        return Status.QUEUED if run.partial and run.select != backfill.select else Status.SUCCEEDED
    return _SETTLED[run.state]


class Eligibility:
    """Which partitions a pass runs. `stale` gives the stale nodes of a run, from its records."""

    def __init__(
        self,
        ledger: Ledger,
        stale: Callable[[RunRecord, Blueprint, Mapping[str, NodeRecord]], Container[str]],
        backfill: BackfillRecord,
        blueprint: Blueprint,
    ) -> None:
        self._ledger = ledger
        self._stale = stale
        self._backfill = backfill
        self._blueprint = blueprint
        self._wanted = (
            selected(blueprint.tasks, backfill.select) if backfill.select else blueprint.graph.by_name.keys()
        )

    def __call__(self, run: RunRecord | None, status: Status) -> bool:
        mode = self._backfill.options.rerun
        # What this pass has taken up stays its own when it is resumed, whatever has become of it since.
        begun = run is not None and run.backfill_pass == self._backfill.pass_id
        if begun and status is not Status.SUCCEEDED:
            return True
        if mode == "stale":
            return run is not None and (run.settled is None or self._is_stale(run))
        if begun:
            return False
        return eligible(status, mode)

    def _is_stale(self, run: RunRecord) -> bool:
        """Whether a wanted node is stale, is new, or failed in making a result again."""
        records = self._ledger.nodes(keys.run_path(run.graph, run.partition))
        stale = self._stale(replace(run, params=run.params | self._backfill.params), self._blueprint, records)
        whole = run.state is RunStatus.COMPLETE and not run.partial

        def is_due(name: str) -> bool:
            record = records.get(name)
            if record is None:
                return whole
            return name in stale or (record.state in (FAILED, CANCELLED) and bool(record.made))

        return any(map(is_due, self._wanted))
