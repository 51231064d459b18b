"""Runs that are made to wait for a daemon: by a request, a firing, or the arrival of inputs."""

from typing import Any, Literal

from swale.engine.blueprints import Blueprint
from swale.store import keys
from swale.store.interface import Batch
from swale.store.ledger import Ledger
from swale.store.orders import ScheduleRecord
from swale.store.records import RunRecord, Version
from swale.store.writing import put_run


def new_run(
    blueprint: Blueprint,
    version: Version,
    partition: str,
    run_id: str,
    now: float,
    origin: Literal["request", "schedule", "inputs"],
    params: dict[str, Any] | None = None,
    schedule: ScheduleRecord | None = None,
) -> RunRecord:
    """A queued run. One of a schedule has that schedule's params, priority and rule for overlaps."""
    given = (schedule.params if schedule else {}) | (params or {})
    return RunRecord(
        blueprint.graph.name,
        partition,
        run_id,
        version,
        now,
        origin,
        partitioned=blueprint.grid.partitioned,
        params={name: value for name, value in given.items() if name in blueprint.graph.params},
        priority=schedule.priority if schedule else 0,
        for_daemon=True,
        schedule=schedule.id if schedule else None,
        serial=schedule is not None and schedule.overlap != "allow",
    )


def queue_run(batch: Batch, ledger: Ledger, expired: RunRecord | None, run: RunRecord) -> None:
    """Store a new run. It starts afresh, so the results that retention kept of an earlier one go."""
    if expired is not None:
        path = keys.run_path(run.graph, run.partition)
        for prefix in keys.nodes(path), keys.members(path), keys.histories(path):
            batch.writes.update((key, None) for key, _ in ledger.rows(prefix))
        batch.writes.update(dict.fromkeys(ledger.output_keys(path)))
        batch.writes[keys.SWEEPS + path] = run.id.encode()
    put_run(batch, expired, run)
    batch.signal = True
