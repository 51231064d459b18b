"""Stored schedules."""

import builtins
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import Any, TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from swale.client.connection import Connection, is_key_part
from swale.client.requests import Ticket, published, submit
from swale.client.schedule_views import (
    FiringView,
    MissView,
    Occurrence,
    ScheduleView,
    firing_view,
    miss_view,
    schedule_view,
)
from swale.client.timetable import timetables
from swale.client.views import Page, moment, paged
from swale.definition.graph import CatchupPolicy, Overlap
from swale.definition.params import bind_params
from swale.engine import schedules
from swale.errors import NotFound, Refused, UserError
from swale.periods.catchup import FiringPlan
from swale.periods.cron import firing_partition
from swale.periods.keys import time_key
from swale.store import keys
from swale.store.interface import Batch
from swale.store.orders import MissRecord, ScheduleRecord, Start
from swale.store.writing import put_schedule

__all__ = ["FiringView", "MissView", "Occurrence", "ScheduleView", "Schedules", "Settings"]


class Settings(TypedDict, total=False):
    """What can be set on a schedule. None clears a limit, and a key that is left out is left alone."""

    timezone: str
    params: Mapping[str, object]
    priority: int
    catchup_policy: CatchupPolicy
    catchup_max: int | None
    catchup_window: float | None
    """Without a `catchup_policy` beside it, it means `all`."""
    overlap: Overlap


class Schedules:
    """`Client.schedules`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, graph: str, cron: str, **settings: Unpack[Settings]) -> ScheduleView:
        """Add a schedule to a published graph. It fires from now on, by default in the graph's zone."""
        connection = self._connection
        now, zone = connection.clock.now(), connection.blueprint(graph).graph.timezone
        blank = ScheduleRecord(connection.ids.new(), graph, cron, now, now, timezone=zone)
        schedule = self._with(blank, settings)
        schedule = replace(schedule, next_trigger_at=schedules.cron_of(schedule).after(now))

        def decide(batch: Batch) -> None:
            published(connection.ledger.graph(graph).expect(batch) or connection.graph(graph))
            put_schedule(batch, None, schedule)

        connection.commit(decide)
        return schedule_view(schedule)

    def find(self, schedule: str) -> ScheduleView | None:
        """The schedule of that id, if there is one."""
        record = self._connection.ledger.schedule(schedule).record if is_key_part(schedule) else None
        return None if record is None else schedule_view(record)

    def get(self, schedule: str) -> ScheduleView:
        """The schedule of that id."""
        return schedule_view(self._record(schedule, Batch()))

    def list(self, page: int = 1, per_page: int = 20, *, graph: str | None = None) -> Page[ScheduleView]:
        """The schedules, or those of one graph, newest first."""
        if graph is not None:
            self._connection.graph(graph)
        records = self._connection.ledger.records(keys.SCHEDULES, ScheduleRecord)
        wanted = [record for record in records if graph in (None, record.graph)]
        wanted.sort(key=lambda each: (each.created_at, each.id), reverse=True)
        found = paged(wanted, page, per_page)
        return Page(
            [schedule_view(record) for record in found.items], found.total, found.page, found.per_page
        )

    def update(self, schedule: str, cron: str | None = None, **settings: Unpack[Settings]) -> ScheduleView:
        """Change what is given. What a definition declares returns when a change to it is published."""

        def change(old: ScheduleRecord, batch: Batch, now: float) -> ScheduleRecord:
            new = self._with(old if cron is None else replace(old, cron=cron), settings)
            return replace(schedules.retimed(old, new, now), updated_at=now)

        return self._change(schedule, change)

    def pause(self, schedule: str) -> ScheduleView:
        """Fire no more until it is resumed. Its runs go on."""
        return self._change(
            schedule, lambda old, _, now: replace(old, disabled_at=old.disabled_at or now, updated_at=now)
        )

    def resume(self, schedule: str) -> ScheduleView:
        """Fire again from now on. What it passed meanwhile is stored as missed, and is not caught up."""

        def change(old: ScheduleRecord, batch: Batch, now: float) -> ScheduleRecord:
            if old.disabled_at is None:
                return old
            return schedules.resumed(batch, old, self._connection.blueprint(old.graph).grid, now)

        return self._change(schedule, change)

    def delete(self, schedule: str) -> None:
        """Delete a schedule that no definition declares."""

        def decide(batch: Batch) -> None:
            old = self._record(schedule, batch)
            if old.source == "definition":
                raise Refused(
                    f"schedule `{schedule}` is declared in its graph's file: "
                    "remove it there and publish, or pause it"
                )
            put_schedule(batch, old, None)

        self._connection.commit(decide)

    def trigger(self, schedule: str) -> Ticket:
        """Ask for the run of its latest past occurrence; on an unpartitioned graph, for one keyed by now."""
        connection, record = self._connection, self._record(schedule, Batch())
        grid = connection.blueprints[published(connection.graph(record.graph)).definition].grid
        now, times = connection.clock.now(), schedules.cron_of(record)
        partition = time_key(now)
        if grid.partitioned:
            partition = grid.key(firing_partition(times, grid, times.before(int(now) + 1) or now)[0])
        request = Start(record.graph, (partition,), schedule=record.id)
        return submit(connection, request, record.graph, request.partitions)

    def upcoming(self, schedule: str, count: int = 5) -> builtins.list[Occurrence]:
        """Its coming firings."""
        record = self._record(schedule, Batch())
        times, grid = schedules.cron_of(record), self._connection.blueprint(record.graph).grid
        coming = times.upcoming(self._connection.clock.now(), count)
        return [Occurrence(moment(at), firing_partition(times, grid, at)[0]) for at in coming]

    def misses(
        self, graph: str, *, schedule: str | None = None, limit: int = 20, found: bool = False
    ) -> builtins.list[MissView]:
        """The misses of a graph or of one of its schedules, newest first.

        With `found`, they include the occurrences that found their run.
        """
        self._connection.graph(graph)
        records = self._connection.ledger.records(keys.misses(graph), MissRecord, reverse=True, page=100)
        wanted = (
            miss
            for miss in islice(records, max(limit, 1000))
            if schedule in (None, miss.schedule) and (found or miss.reason != schedules.FOUND)
        )
        return [miss_view(miss) for miss in islice(wanted, limit)]

    def latest_misses(
        self, graphs: Iterable[str] | None = None, *, limit: int = 1
    ) -> builtins.list[MissView]:
        """The newest `limit` misses of each of these graphs; by default, of each that has a schedule."""
        names = sorted(timetables(self._connection)) if graphs is None else graphs
        return list(chain(*self._connection.each(partial(self.misses, limit=limit), names)))

    def list_due(self) -> builtins.list[ScheduleView]:
        """The active schedules whose next time has come, earliest first. It changes nothing."""
        ledger, now = self._connection.ledger, self._connection.clock.now()
        entries = ledger.rows(keys.DUE, start=keys.past(keys.DUE + keys.moment(now)), reverse=True)
        latest_first = [keys.SCHEDULES + name.decode() for _, name in entries]
        return [schedule_view(each) for each in ledger.get_many(latest_first[::-1], ScheduleRecord)]

    def fire_due(self, schedule: str, due: datetime, plan: FiringPlan | None = None) -> FiringView | None:
        """Fire a schedule in one commit, as a daemon does, by default with the plan that its policy gives.

        None if it is no longer due at `due`: it has fired since, or was paused, changed or deleted.
        """
        connection = self._connection

        def decide(batch: Batch) -> FiringView | None:
            ledger, now = connection.ledger, connection.clock.now()
            record = ledger.schedule(schedule).expect(batch) if is_key_part(schedule) else None
            if record is None or record.disabled_at is not None or moment(record.next_trigger_at) != due:
                return None
            version = published(connection.graph(record.graph))
            blueprint, wanted = connection.blueprints[version.definition], plan or schedules.plan(record, now)
            firing = schedules.fire(batch, ledger, connection.ids, now, record, blueprint, version, wanted)
            return firing_view(firing)

        return connection.commit(decide)

    def _record(self, schedule: str, batch: Batch) -> ScheduleRecord:
        ledger = self._connection.ledger
        record = ledger.schedule(schedule).expect(batch) if is_key_part(schedule) else None
        if record is not None:
            return record
        graph = ledger.graph(schedule).record if is_key_part(schedule) else None
        waiting = graph.published if graph is not None and graph.published != graph.adopted else None
        if waiting is not None and self._connection.blueprints[waiting.definition].graph.schedule is not None:
            raise NotFound(f"graph `{schedule}` has no schedule until a daemon has adopted it")
        raise NotFound(f"schedule `{schedule}` does not exist: `swale schedule list` shows those that do")

    def _change(
        self, schedule: str, change: Callable[[ScheduleRecord, Batch, float], ScheduleRecord]
    ) -> ScheduleView:
        def decide(batch: Batch) -> ScheduleView:
            old = self._record(schedule, batch)
            new = change(old, batch, self._connection.clock.now())
            put_schedule(batch, old, new)
            return schedule_view(new)

        return self._connection.commit(decide)

    def _with(self, schedule: ScheduleRecord, settings: Settings) -> ScheduleRecord:
        given: dict[str, Any] = dict(settings)
        if unknown := given.keys() - Settings.__annotations__.keys():
            raise UserError(f"a schedule has no setting `{min(unknown)}`")
        if given.get("catchup_window") is not None:
            given.setdefault("catchup_policy", "all")
        if "params" in given:
            given["params"] = bind_params(self._connection.blueprint(schedule.graph).graph, given["params"])
        try:
            schedule = msgspec.convert(msgspec.to_builtins(schedule) | given, ScheduleRecord)
        except msgspec.ValidationError as error:
            raise UserError(f"the schedule is not valid: {error}") from None
        schedules.check_schedule(schedule)
        return schedule
