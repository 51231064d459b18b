"""What firing, pausing and changing a schedule do to the store. A daemon and the client both use it."""

from itertools import pairwise

import msgspec
from msgspec.structs import replace

from swale.definition.graph import Graph
from swale.engine.blueprints import Blueprint
from swale.engine.ids import Ids
from swale.engine.new_runs import new_run, queue_run
from swale.errors import Refused, UserError
from swale.periods.catchup import FiringPlan, Miss, Reason, missed, plan_firing
from swale.periods.cron import Cron, cron, firing_partition
from swale.periods.keys import from_sort_key
from swale.periods.partitions import Grid
from swale.store import keys
from swale.store.interface import Batch
from swale.store.ledger import Ledger, decode
from swale.store.orders import Cancel, Complete, MissRecord, ScheduleRecord
from swale.store.records import RunRecord, Version
from swale.store.writing import encode, put_schedule

FOUND: Reason = "run_exists"
"""The reason under which an occurrence that found its partition's run is kept."""


class Fired(msgspec.Struct, frozen=True):
    """An occurrence, and the run that it made or found."""

    occurrence: float
    partition: str
    created: bool


class Firing(msgspec.Struct, frozen=True):
    """What one firing did. `misses` includes the occurrences that overlapped."""

    schedule: ScheduleRecord
    runs: tuple[Fired, ...]
    overlapped: tuple[float, ...]
    misses: tuple[MissRecord, ...]


def cron_of(schedule: ScheduleRecord) -> Cron:
    """The schedule's expression in its zone."""
    return cron(schedule.cron, schedule.timezone)


def plan(schedule: ScheduleRecord, now: float) -> FiringPlan:
    """What a due schedule runs and misses. It steps over what fired while the clock was ahead."""
    due, times = schedule.next_trigger_at, cron_of(schedule)
    assert due is not None
    for first, last in schedule.fired_ahead:
        if first <= due <= last:
            return FiringPlan((), (), times.after(last))
        if due < first <= now:
            now = first - 1e-3
    policy, limit, window = schedule.catchup_policy, schedule.catchup_max, schedule.catchup_window
    return plan_firing(times, due, now, policy=policy, limit=limit, window=window)


def fire(
    batch: Batch,
    ledger: Ledger,
    ids: Ids,
    now: float,
    schedule: ScheduleRecord,
    blueprint: Blueprint,
    version: Version,
    firing: FiringPlan,
) -> Firing:
    """Add the plan's runs, its misses and the next time to a batch that checks the schedule's record."""
    times, grid = cron_of(schedule), blueprint.grid
    targets = [(at, *firing_partition(times, grid, at)) for at in firing.occurrences]
    found = ledger.runs([keys.run_path(schedule.graph, partition) for _, partition, _ in targets])
    unsettled = []
    if targets and schedule.overlap in ("skip", "cancel_previous"):
        unsettled = [path.decode() for _, path in ledger.rows(keys.schedule_runs(schedule.id))]
    fired: list[Fired] = []
    passed: list[tuple[Reason, float]] = []
    made: dict[str, RunRecord] = {}
    for (at, partition, interval), seen in zip(targets, found, strict=True):
        if not grid.exists(partition):
            passed.append(("before_start", at))
        elif seen.expect(batch) is not None or partition in made:
            passed.append((FOUND, at))
            fired.append(Fired(at, partition, created=False))
            if partition not in made:
                batch.writes[keys.REQUESTS + ids.new()] = encode(Complete(schedule.graph, partition))
        elif (schedule.overlap == "skip" and (unsettled or made)) or (
            schedule.overlap == "cancel_previous" and at != targets[-1][0]
        ):
            passed.append(("overlap", at))
        else:
            run = new_run(blueprint, version, partition, ids.new(), now, "schedule", schedule=schedule)
            made[partition] = replace(run, scheduled_for=at, interval=interval)
            queue_run(batch, ledger, None, made[partition])
            fired.append(Fired(at, partition, created=True))
    if made and schedule.overlap == "cancel_previous":
        for path in unsettled:
            previous = from_sort_key(path.partition("/")[2])
            batch.writes[keys.REQUESTS + ids.new()] = encode(Cancel(schedule.graph, previous))
    misses = [
        record_miss(batch, schedule, grid, miss)
        for miss in (*firing.misses, *_ranges(passed, firing.occurrences))
    ]
    after = replace(
        schedule,
        next_trigger_at=firing.next,
        passed_at=now,
        last_triggered_at=now if fired else schedule.last_triggered_at,
        fired_ahead=tuple(span for span in schedule.fired_ahead if firing.next and span[1] >= firing.next),
    )
    reach = (schedule.next_trigger_at or now) + (schedule.catchup_window or 0)
    if reach <= schedule.created_at:
        # The clock was ahead when it was made. `rewound` takes nothing from before that to have fired.
        after = replace(after, created_at=reach - 1)
    if firing.next is None:
        after = disabled(after, now, "its cron expression has no further occurrence")
    put_schedule(batch, schedule, after)
    batch.signal = True
    return Firing(
        after, tuple(fired), tuple(at for reason, at in passed if reason == "overlap"), tuple(misses)
    )


def _ranges(passed: list[tuple[Reason, float]], occurrences: tuple[float, ...]) -> list[Miss]:
    """Neighbouring occurrences that were passed over for one reason, as one miss."""
    before = {later: earlier for earlier, later in pairwise(occurrences)}
    misses: list[Miss] = []
    for reason, at in passed:
        if misses and (misses[-1].reason, misses[-1].last) == (reason, before.get(at)):
            misses[-1] = replace(misses[-1], count=misses[-1].count + 1, last=at)
        else:
            misses.append(Miss(reason, 1, at, at))
    return misses


def record_miss(batch: Batch, schedule: ScheduleRecord, grid: Grid, miss: Miss) -> MissRecord:
    """Store a miss, with the partitions that a backfill would need to make up for it."""
    first, last = (firing_partition(cron_of(schedule), grid, at)[0] for at in (miss.first, miss.last))
    record = MissRecord(
        schedule.graph, schedule.id, miss.reason, miss.count, miss.first, miss.last, first, last
    )
    batch.writes[keys.miss(schedule.graph, schedule.id, miss.last)] = encode(record)
    return record


def disabled(schedule: ScheduleRecord, now: float, error: str) -> ScheduleRecord:
    """The schedule, switched off for a reason of its own."""
    return replace(schedule, disabled_at=now, last_error=error, next_trigger_at=None, updated_at=now)


def resumed(batch: Batch, schedule: ScheduleRecord, grid: Grid, now: float) -> ScheduleRecord:
    """The schedule, switched on from now. What it passed while paused is stored as missed."""
    times = cron_of(schedule)
    if (since := schedule.next_trigger_at) is not None:
        for first, last in (*schedule.fired_ahead, (now, now)):
            if miss := missed(times, since, min(first, now), "paused"):
                record_miss(batch, schedule, grid, miss)
            since = max(since, last)
    upcoming = times.after(max(now, (schedule.next_trigger_at or 0) - 1))
    return replace(schedule, disabled_at=None, last_error=None, next_trigger_at=upcoming, updated_at=now)


def retimed(old: ScheduleRecord, new: ScheduleRecord, now: float) -> ScheduleRecord:
    """`new` with its next time. Another expression resumes from where the old one had got to."""
    if old.last_error is not None:
        return replace(new, disabled_at=None, last_error=None, next_trigger_at=cron_of(new).after(now))
    if (old.cron, old.timezone) == (new.cron, new.timezone):
        return new
    reached = max(min(now, (old.next_trigger_at or now) - 1), old.passed_at or 0)
    return replace(new, next_trigger_at=cron_of(new).after(reached), fired_ahead=())


def rewound(batch: Batch, ledger: Ledger, schedule: ScheduleRecord, grid: Grid, to: float) -> ScheduleRecord:
    """The schedule, set back so that what it missed after `to` comes again and what it fired does not."""
    times, until = cron_of(schedule), schedule.next_trigger_at
    assert until is not None
    spans = list(schedule.fired_ahead)
    since = max(to, schedule.created_at - (schedule.catchup_window or 0)) + 1e-3
    prefix = keys.misses(schedule.graph)
    for key, raw in ledger.rows(prefix, start=prefix + keys.moment(to + 1e-3)):
        miss = decode(key, raw, MissRecord)
        if miss.schedule != schedule.id or miss.reason in (FOUND, "paused"):
            continue
        batch.writes[key] = None
        if kept := missed(times, miss.first, to, miss.reason):
            record_miss(batch, schedule, grid, kept)
        spans.append((since, miss.first - 1e-3))
        since = miss.last + 1e-3
    spans.append((since, until - 1e-3))
    fired = tuple(sorted(span for span in spans if span[0] <= span[1]))
    # One that is further behind than that stays there, so that its next firing accounts for the rest.
    upcoming = until if until <= to else times.after(to)
    return replace(schedule, next_trigger_at=upcoming, passed_at=None, fired_ahead=fired)


def declared(
    batch: Batch, ledger: Ledger, old: ScheduleRecord | None, blueprint: Blueprint, now: float
) -> ScheduleRecord | None:
    """The stored form of a definition's `schedule`. Its id is the graph's name, and a pause survives."""
    graph = blueprint.graph
    if graph.schedule is None:
        return None
    new = replace(
        old or ScheduleRecord(graph.name, graph.name, graph.schedule, now, now, "definition"),
        cron=graph.schedule,
        timezone=graph.timezone,
        catchup_policy=graph.effective_catchup_policy,
        catchup_max=graph.catchup_max,
        catchup_window=graph.catchup,
        overlap=graph.overlap,
    )
    since = _catchup_start(graph, blueprint.grid, now)
    if old is None:
        return replace(new, next_trigger_at=cron_of(new).after(since))
    new = retimed(old, new, now)
    if old.catchup_window is None and graph.catchup is not None and new.disabled_at is None:
        back = rewound(batch, ledger, replace(new, catchup_window=None), blueprint.grid, since)
        new = replace(back, catchup_window=graph.catchup)
    return new if new == old else replace(new, updated_at=now)


def _catchup_start(graph: Graph, grid: Grid, now: float) -> float:
    since = now - (graph.catchup or 0)
    if grid.start is not None and (first := grid.interval(grid.start)) is not None:
        since = max(since, min(now, first.start.timestamp()))
    if since < 0:
        raise Refused("its `catchup` reaches back before 1970: shorten it, or give the graph a `start`")
    return since


def check_schedule(schedule: ScheduleRecord) -> None:
    """Refuse a schedule that a user has given values which cannot work."""
    cron_of(schedule)
    if not -100 <= schedule.priority <= 100:
        raise UserError(f"the priority is {schedule.priority}, and must be from -100 to 100")
    if schedule.catchup_max is not None and schedule.catchup_max < 1:
        raise UserError(f"`catchup_max` is {schedule.catchup_max}, and must be at least 1")
    if schedule.catchup_window is not None and schedule.catchup_window < 60:
        raise UserError("the catch-up window must be at least a minute")
