"""Firing the schedules that are due."""

from collections.abc import Callable
from functools import partial

from swale.engine import schedules
from swale.engine.blueprints import Blueprint
from swale.engine.turn import Change
from swale.engine.world import Chore, World, log
from swale.errors import UserError
from swale.periods.zones import utc_text
from swale.store import keys
from swale.store.ledger import Seen, decode
from swale.store.orders import ScheduleRecord
from swale.store.records import GraphRecord
from swale.store.writing import put_schedule

_PER_TURN = 250
_CLOCK_STEP = 60.0
"""A clock that is further than this behind a schedule's last pass has been set back."""


class FiringChore(Chore):
    """Each schedule fires in one conditional change: its runs, its misses and its next time, or nothing."""

    period = 1.0

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._offset = float("inf")
        self.on_firing: list[Callable[[Blueprint | None, schedules.Firing, Change], None]] = []
        """Told of each firing, and of a schedule that disables itself, with the change that records it."""

    def run(self) -> None:
        world, turn = self.world, self.world.turn
        offset, before = turn.now - turn.monotonic, self._offset
        self._offset = offset
        if offset < before - _CLOCK_STEP and self._set_back():
            self.wake()
            return
        due: list[tuple[str, str]] = []
        for key, name in world.ledger.rows(keys.DUE, page=32):
            at = keys.instant(key.removeprefix(keys.DUE).partition("/")[0])
            if at > turn.now or len(due) == _PER_TURN:
                self.wake(max(at - turn.now, 0.0))
                break
            due.append((key, name.decode()))
        for key, schedule in due:
            with world.tolerating_damage():
                self._fire(key, world.ledger.schedule(schedule))

    def _fire(self, entry: str, seen: Seen[ScheduleRecord]) -> None:
        world, now, change = self.world, self.world.turn.now, Change()
        schedule = seen.expect(change)
        if schedule is None:
            change.writes[entry] = None
            self.contest(change)
            return
        if schedule.disabled_at is not None or (schedule.next_trigger_at or now + 1) > now:
            return
        graph: GraphRecord | None = world.ledger.graph(schedule.graph).expect(change)
        if graph and graph.adopted is None and graph.published is not None and graph.refusal is None:
            return
        blueprint = None
        try:
            if graph is None or graph.adopted is None:
                raise UserError(f"graph `{schedule.graph}` does not have an adopted definition")
            blueprint = world.blueprints[graph.adopted.definition]
            plan = schedules.plan(schedule, now)
            firing = schedules.fire(
                change, world.ledger, world.ids, now, schedule, blueprint, graph.adopted, plan
            )
        except UserError as error:
            change = Change(change.checks)
            firing = schedules.Firing(schedules.disabled(schedule, now, str(error)), (), (), ())
            put_schedule(change, schedule, firing.schedule)
        for tell in self.on_firing:
            tell(blueprint, firing, change)
        change.then += [partial(_log, firing), world.signal]
        self.contest(change)

    def _set_back(self) -> bool:
        """Rewind the schedules that were passed at a time which, by the clock, is still to come."""
        world, now = self.world, self.world.turn.now
        found = False
        for key, raw in world.ledger.rows(keys.SCHEDULES):
            with world.tolerating_damage():
                schedule = decode(key, raw, ScheduleRecord)
                if schedule.next_trigger_at is None or (schedule.passed_at or now) <= now + _CLOCK_STEP:
                    continue
                graph = world.ledger.graph(schedule.graph).record
                if graph is None:
                    continue
                found, change = True, Change({key: raw})
                grid = world.blueprints[(graph.adopted or graph.latest).definition].grid
                put_schedule(change, schedule, schedules.rewound(change, world.ledger, schedule, grid, now))
                message = (
                    "the clock has stepped back from %s: schedule %s resumes from now, and repeats no firing"
                )
                change.then.append(
                    partial(log.warning, message, utc_text(schedule.passed_at or now), schedule.id)
                )
                change.undo.append(partial(setattr, self, "_offset", float("inf")))
                self.contest(change)
        return found


def _log(firing: schedules.Firing) -> None:
    schedule = firing.schedule
    for miss in firing.misses:
        if miss.reason != schedules.FOUND:
            span = f"{utc_text(miss.first)} to {utc_text(miss.last)}"
            log.warning("%s: missed %d occurrences (%s), %s", schedule.graph, miss.count, miss.reason, span)
    if schedule.last_error is not None:
        log.error("%s: schedule %s is disabled: %s", schedule.graph, schedule.id, schedule.last_error)
