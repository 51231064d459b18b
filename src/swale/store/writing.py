"""Putting records into a batch, together with the indexes and counters that follow from them."""

import hashlib

import msgspec

from swale.definition.graph import Graph
from swale.store import keys
from swale.store.interface import Batch
from swale.store.orders import BackfillRecord, ScheduleRecord
from swale.store.records import EngineRecord, RunRecord

encode = msgspec.json.Encoder().encode


def put_definition(batch: Batch, graph: Graph) -> None:
    """Store a definition behind its checksum."""
    data = encode(msgspec.structs.replace(graph, file=None))
    batch.writes[keys.definition(graph.hash)] = hashlib.sha256(data).hexdigest().encode() + data
    count(batch, keys.storings(graph.name, graph.hash))


def count(batch: Batch, key: str, amount: int = 1) -> None:
    """Add to a counter."""
    batch.counts[key] = batch.counts.get(key, 0) + amount


def end_engine(batch: Batch, engine: EngineRecord) -> None:
    """Remove a registration."""
    batch.writes[keys.ENGINES + engine.id] = None
    for pool, done in engine.done.items():
        count(batch, keys.pool_count(pool, "done"), done)


def put_run(batch: Batch, old: RunRecord | None, new: RunRecord | None) -> None:
    """Replace a run's record. None stands for no record."""
    _replace(batch, _run_entries(old), _run_entries(new))
    for record, amount in (old, -1), (new, 1):
        if record is not None and not record.expired:
            count(batch, keys.run_count(record.graph, record.state), amount)
    if new is not None:
        path = keys.run_path(new.graph, new.partition)
        batch.writes[keys.expired_run(path) if new.expired else keys.run(path)] = encode(new)


def idle_entry(run: RunRecord) -> str | None:
    """The run's key in the index of idle runs, if it is idle."""
    return next((key for key in _run_entries(run) if key.startswith(keys.IDLE)), None)


def queue_lane(run: RunRecord) -> str:
    """The prefix of the queued runs that wait in one line with this one."""
    return f"{keys.QUEUED}{run.graph}/{run.schedule if run.serial else '-'}/"


def _run_entries(run: RunRecord | None) -> dict[str, bytes]:
    """A run's keys. Each index entry holds the run's path, and the record itself is left to the caller."""
    if run is None:
        return {}
    path = keys.run_path(run.graph, run.partition)
    found = [keys.expired_run(path) if run.expired else keys.run(path)]
    if not run.partitioned:
        found.append(keys.run_by_time(run))
    if not run.expired:
        if run.owner is not None:
            found.append(f"{keys.OWNED}{run.owner}/{path}")
        elif run.settled is None and run.for_daemon:
            found.append(f"{queue_lane(run)}{100 - run.priority:03d}{keys.moment(run.requested)}/{path}")
        else:
            found.append(f"{keys.IDLE}{keys.moment(run.settled or run.left or run.requested)}/{path}")
        if run.settled is None:
            found.append(keys.UNSETTLED + path)
            if run.schedule is not None:
                found.append(keys.schedule_runs(run.schedule) + path)
    return dict.fromkeys(found, path.encode())


def put_schedule(batch: Batch, old: ScheduleRecord | None, new: ScheduleRecord | None) -> None:
    """Replace a schedule's record. None stands for no record."""
    _replace(batch, _schedule_entries(old), _schedule_entries(new))


def _schedule_entries(schedule: ScheduleRecord | None) -> dict[str, bytes]:
    if schedule is None:
        return {}
    entries = {keys.SCHEDULES + schedule.id: encode(schedule)}
    if schedule.disabled_at is None and schedule.next_trigger_at is not None:
        entries[f"{keys.DUE}{keys.moment(schedule.next_trigger_at)}/{schedule.id}"] = schedule.id.encode()
    return entries


def put_backfill(batch: Batch, old: BackfillRecord | None, new: BackfillRecord | None) -> None:
    """Replace a backfill's record. None stands for no record."""
    _replace(batch, _backfill_entries(old), _backfill_entries(new))


def _backfill_entries(backfill: BackfillRecord | None) -> dict[str, bytes]:
    if backfill is None:
        return {}
    entries = {keys.BACKFILLS + backfill.id: encode(backfill)}
    if backfill.unfinished:
        entries[keys.UNFINISHED_BACKFILLS + backfill.id] = backfill.id.encode()
    return entries


def _replace(batch: Batch, old: dict[str, bytes], new: dict[str, bytes]) -> None:
    writes = batch.writes
    for key in old:
        if key not in new:
            writes[key] = None
    for key, value in new.items():
        if old.get(key) != value:
            writes[key] = value
