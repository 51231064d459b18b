"""Which ready tasks start next, over any number of runs.

Tasks that need the same things share a lane, where only the first can be next. So a choice costs as
much as there are lanes, however many tasks wait in them.
"""

from collections.abc import Hashable
from heapq import heappop, heappush
from math import inf
from typing import TYPE_CHECKING, Any

from swale.flow.resources import ResourcePool
from swale.flow.status import READY

if TYPE_CHECKING:
    from swale.flow.state import RunState, TaskState

PASSES = 8
"""How often a task that does not fit is passed before its resources are reserved."""
FOREGROUND_STREAK = 4
"""How many starts in a row a pool gives to other work while background work waits for it."""

Entry = tuple[int, tuple[Any, ...], str, int, int, "TaskState"]
"""Higher priority, then the older run, then name and member; the ticket; the task."""


class Lane:
    """The ready tasks of one pool, demand, calendar and urgency, in start order."""

    __slots__ = ("_closed", "background", "calendar", "demand", "heap", "key", "offered", "pool", "size")

    def __init__(self, key: Hashable, first: TaskState) -> None:
        self.key = key
        self.pool = first.task.pool
        self.demand = first.demand
        self.calendar = first.task.calendar
        self.background = first.run.background
        self.heap: list[Entry] = []
        self.size = 0
        self.offered = False
        """Its calendar was open when the queue was last asked."""
        self._closed = (0.0, 0.0)

    def next_open(self, now: float) -> float:
        """The first time from `now` on at which its tasks may start. Infinite if there is none."""
        if self.calendar is None:
            return now
        since, until = self._closed
        if not since <= now < until:
            opens = self.calendar.next_open(now)
            since, until = self._closed = now, inf if opens is None else opens
        return until

    def has_next(self) -> bool:
        """Drop the entries of tasks that have left, and say whether one stands at the front."""
        heap = self.heap
        while heap and heap[0][4] != heap[0][5].ticket:
            heappop(heap)
        return bool(heap)


class ReadyQueue:
    """The ready tasks of the runs that share a resource pool."""

    def __init__(self, resources: ResourcePool) -> None:
        self.resources = resources
        self.streaks: dict[str | None, int] = {}
        self._lanes: dict[Hashable, Lane] = {}
        self._delayed: list[tuple[float, int, TaskState]] = []
        self._background: dict[str | None, int] = {}
        self._tickets = 0
        self._emptied: Lane | None = None
        """Kept, because the next task of a chain needs the very lane that the one before has left."""

    def add(self, state: TaskState) -> None:
        """Queue a task that has become ready."""
        self._tickets = state.ticket = self._tickets + 1
        if state.run.parked is not None:
            state.run.parked.append((state.ticket, state))
        elif state.not_before:
            heappush(self._delayed, (state.not_before, state.ticket, state))
        else:
            self._line_up(state)

    def remove(self, state: TaskState) -> None:
        """Forget a task that is no longer ready."""
        state.ticket = state.passes = 0
        state.overtakes = ()
        lane, state.lane = state.lane, None
        if lane is not None:
            lane.size -= 1
            if not lane.size:
                self._emptied = self._lanes.pop(lane.key)
                lane.heap.clear()
                lane.offered = False
            if lane.background:
                self._background[lane.pool] -= 1
                if not self._background[lane.pool]:
                    del self._background[lane.pool]
                    self.streaks.pop(lane.pool, None)

    def pause(self, run: RunState) -> None:
        """Offer none of the tasks that become ready in this run, until it is resumed."""
        if run.parked is None:
            run.parked = []

    def resume(self, run: RunState) -> None:
        """Queue the tasks that became ready while the run was paused."""
        parked, run.parked = run.parked, None
        for ticket, state in parked or ():
            if ticket == state.ticket:
                self.add(state)

    def started(self, state: TaskState) -> None:
        """Take note of whom a start passes."""
        for passed in state.overtakes:
            if passed.status is READY:
                passed.passes += 1
        if self._background:
            self._count_turn(self.streaks, state.task.pool, state.run.background)

    def end_delays(self, now: float) -> None:
        """Give a lane to each task whose backoff or poll interval is over."""
        delayed = self._delayed
        while delayed and delayed[0][0] <= now:
            _, ticket, state = heappop(delayed)
            if ticket == state.ticket:
                # A wait that is over stays so, even if the clock is set back.
                state.not_before = 0.0
                self._line_up(state)

    def select(self, now: float, limit: int | None = None) -> list[TaskState]:
        """The tasks to start, in order. Together they fit. Asking changes no later decision."""
        if self._delayed:
            self.end_delays(now)
        lanes = []
        for lane in self._lanes.values():
            lane.offered = lane.calendar is None or lane.next_open(now) == now
            if lane.offered and lane.has_next():
                lanes.append(lane)
        taken = dict(self.resources.used)
        streaks = dict(self.streaks)
        passes: dict[TaskState, int] = {}
        chosen: list[tuple[Lane, Entry]] = []
        while lanes and (limit is None or len(chosen) < limit):
            if (first := self._choose(lanes, taken, streaks, passes)) is None:
                break
            lane = first
            chosen.append((lane, heappop(lane.heap)))
            for name, amount in lane.demand:
                taken[name] = taken.get(name, 0) + amount
            if self._background:
                self._count_turn(streaks, lane.pool, lane.background)
            if not lane.has_next():
                lanes.remove(lane)
        batch = []
        for lane, entry in chosen:
            heappush(lane.heap, entry)
            batch.append(entry[5])
        return batch

    def next_wake(self, now: float) -> float | None:
        """When a delay ends or a window opens next, if ever."""
        delayed = self._delayed
        while delayed and delayed[0][1] != delayed[0][2].ticket:
            heappop(delayed)
        soonest = delayed[0][0] if delayed else inf
        for lane in self._lanes.values():
            if lane.calendar is not None and now < (opens := lane.next_open(now)) < soonest:
                soonest = opens
        return None if soonest == inf else soonest

    def waiting(self) -> list[Lane]:
        """The lanes that hold a task."""
        return list(self._lanes.values())

    def _choose(
        self,
        lanes: list[Lane],
        taken: dict[str, int],
        streaks: dict[str | None, int],
        passes: dict[TaskState, int],
    ) -> Lane | None:
        """The first lane whose next task fits beside what is taken and what is reserved.

        A task that has a free slot and lacks a resource is passed by each that takes anything it needs.
        Counting only those that take what it lacks would let two kinds of task starve it by turns.
        """
        if len(lanes) > 1:
            lanes.sort(
                key=lambda lane: (
                    lane.background != (streaks.get(lane.pool, 0) >= FOREGROUND_STREAK),
                    lane.heap[0],
                )
            )
        fits = self.resources.fits
        short: list[Lane] = []
        for lane in lanes:
            first = lane.heap[0][5]
            if fits(lane.demand, taken):
                first.overtakes = _passed(short, lane) if short else ()
                for other in first.overtakes:
                    passes[other] = passes.get(other, 0) + 1
                return lane
            if first.passes + passes.get(first, 0) >= PASSES:
                taken = dict(taken)
                for name, amount in lane.demand:
                    if name != lane.pool:
                        taken[name] = taken.get(name, 0) + amount
            elif lane.pool is None or fits(lane.demand[:1], taken):
                short.append(lane)
        return None

    def _count_turn(self, streaks: dict[str | None, int], pool: str | None, background: bool) -> None:
        contested = not background and self._background.get(pool)
        streaks[pool] = streaks.get(pool, 0) + 1 if contested else 0

    def _line_up(self, state: TaskState) -> None:
        task, run = state.task, state.run
        key = (task.pool, tuple(task.resources), task.calendar, run.background, run.demand)
        lane = self._lanes.get(key)
        if lane is None:
            emptied = self._emptied
            lane = self._lanes[key] = emptied if emptied and emptied.key == key else Lane(key, state)
        heappush(lane.heap, (-task.priority, run.order, task.id, state.index, state.ticket, state))
        lane.size += 1
        state.lane = lane
        if run.background:
            self._background[task.pool] = self._background.get(task.pool, 0) + 1


def _passed(short: list[Lane], by: Lane) -> tuple[TaskState, ...]:
    takes = dict(by.demand)
    return tuple(lane.heap[0][5] for lane in short if any(name in takes for name, _ in lane.demand))
