"""Limits that hold across engines: named pools, resources and active runs.

An engine uses only what a committed record says that it holds. To hold more, it reads the others' shares
and writes its own under a check of the limit's token; to hold less, it just writes. So a task that
follows another in the same pool costs no write at all. An engine that finds no room says what it wants,
and the others leave that free, longest waiting first.
"""

from collections import Counter
from functools import partial

import msgspec

from swale.engine.turn import Change
from swale.engine.world import NEVER, World
from swale.flow import TaskState
from swale.flow.resources import Demand
from swale.store import keys
from swale.store.ledger import decode
from swale.store.records import Share
from swale.store.writing import encode

_POLL = 0.25
_NOTHING = Share()


class _Limit(msgspec.Struct):
    shared: bool
    is_pool: bool
    sizes: Counter[int] = msgspec.field(default_factory=Counter)
    """The sizes that the runs in hand give it. The largest counts."""
    share: Share = _NOTHING
    grown: bool = False
    """The share grew in the last turn, and is yet to be used."""
    # As read, and as decided, in `turn`.
    turn: object = None
    token: bytes | None = None
    room: int = 0
    contested: bool = False
    extra: int = 0
    wanted: int = 0


class Shares:
    """One engine's part of every limit. A limit that is not `shared` is this engine's alone."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._limits: dict[str, _Limit] = {}
        self._unsettled: dict[str, None] = {}
        self._for_tasks: dict[str, _Limit] = {}
        self._since: float | None = None
        self._tokens = 0
        self.due = NEVER

    def declare(
        self, name: str, size: int, *, shared: bool, for_tasks: bool = False, pool: bool = False
    ) -> None:
        """A run needs this limit, until it calls `retract`."""
        limit = self._limits.get(name) or self._limits.setdefault(name, _Limit(shared, pool))
        limit.sizes[size] += 1
        self._world.resources.capacities[name] = max(limit.sizes)
        if for_tasks and (shared or pool):
            self._for_tasks[name] = limit

    def retract(self, name: str, size: int) -> None:
        """The opposite of `declare`."""
        limit = self._limits[name]
        limit.sizes -= Counter([size])
        self._world.resources.capacities[name] = max(limit.sizes, default=0)
        self._unsettled[name] = None

    def touch(self, demand: Demand) -> None:
        """Less of these may be in use now."""
        self._unsettled.update(dict.fromkeys(name for name, _ in demand))

    def held_elsewhere(self, name: str) -> int:
        """How much of a limit the other engines hold."""
        return sum(share.held for share in self._others(name)[1].values())

    def select(self) -> list[TaskState]:
        """The tasks to start in this turn: the scheduler's choice, less those whose share must grow first."""
        world = self._world
        if not self._for_tasks:
            return world.queue.select(world.turn.now)
        capacities = world.resources.capacities
        world.queue.end_delays(world.turn.now)
        demanded = {name for lane in world.queue.waiting() for name, _ in lane.demand}
        limits = {name: limit for name, limit in self._for_tasks.items() if name in demanded}
        capacities.update({name: self._room(name, limit) for name, limit in limits.items()})
        chosen = world.queue.select(world.turn.now)
        taken: Counter[str] = Counter(world.resources.used)
        starts = []
        for task in chosen:
            if self._covered(task.demand, taken):
                starts.append(task)
        self._note_wants(chosen)
        # A definition is checked against the full sizes, and so is a start.
        capacities.update({name: max(limit.room, *limit.sizes) for name, limit in limits.items()})
        return starts

    def take(self, holder: str, demand: Demand) -> bool:
        """Acquire what a run needs to be active, if it is free and this engine's share covers it."""
        resources = self._world.resources
        if resources.lacking(demand):
            return False
        for name, amount in demand:
            limit = self._limits[name]
            if resources.used.get(name, 0) + limit.extra + amount > self._room(name, limit):
                self.due = min(self.due, self._world.turn.monotonic + _POLL)
                return False
        if not self._covered(demand, Counter({name: resources.used.get(name, 0) for name, _ in demand})):
            return False
        resources.acquire(holder, demand)
        return True

    def write(self) -> None:
        """At the end of a turn, bring the stored shares in line with what is used and wanted."""
        if not self._unsettled:
            return
        world = self._world
        names, self._unsettled = self._unsettled, {}
        wanting = any(self._limits[name].wanted for name in names if name in self._limits)
        self._since = (self._since or world.turn.now) if wanting else None
        for name in names:
            limit = self._limits.get(name)
            if limit is None:
                continue
            held = world.resources.used.get(name, 0) + limit.extra if limit.shared else 0
            share = Share(held, limit.wanted, self._since or 0.0) if limit.wanted else Share(held)
            limit.extra = limit.wanted = 0
            limit.grown = False
            if share != limit.share:
                self._put(name, limit, share)
            if name in self._for_tasks and (share != _NOTHING):
                self._unsettled[name] = None
            elif not limit.sizes and share == _NOTHING:
                del self._limits[name], world.resources.capacities[name]
                self._for_tasks.pop(name, None)

    def _put(self, name: str, limit: _Limit, share: Share) -> None:
        world = self._world
        key, value = keys.limits(name) + world.engine, None if share == _NOTHING else encode(share)
        if share.held <= limit.share.held:
            world.turn.own.writes[key] = value
            world.turn.own.signal |= bool(world.peers) and share.held < limit.share.held
            limit.share = share
            return
        self._tokens += 1
        token = keys.limit_token(name)
        change = Change({token: limit.token}, {token: f"{world.engine}.{self._tokens}".encode(), key: value})
        change.then.append(partial(self._grown, name, limit, share))
        world.turn.contested.append(change)
        self.due = 0.0

    def _grown(self, name: str, limit: _Limit, share: Share) -> None:
        limit.share, limit.grown = share, True
        self._unsettled[name] = None

    def _covered(self, demand: Demand, taken: Counter[str]) -> bool:
        """Count the demand as taken if the shares cover it; otherwise, as what they must grow by."""
        shared = [(name, amount, limit) for name, amount in demand if (limit := self._shared(name))]
        covered = all(
            taken[name] + limit.extra + amount <= limit.share.held for name, amount, limit in shared
        )
        for name, amount, limit in shared:
            self._unsettled[name] = None
            if covered:
                taken[name] += amount
                if name in self._for_tasks:
                    self._since = None
            else:
                limit.extra += amount
        return covered

    def _note_wants(self, chosen: list[TaskState]) -> None:
        """Note what the first task of each lane lacks only because other engines have it."""
        world = self._world
        taken: Counter[str] = Counter(world.resources.used)
        served: Counter[object] = Counter(task.lane for task in chosen)
        for task in chosen:
            taken.update(dict(task.demand))
        for lane in world.queue.waiting():
            if lane.size == served[lane] or (lane.calendar and not lane.calendar.is_open(world.turn.now)):
                continue
            short = [
                (n, amount) for n, amount in lane.demand if taken[n] + amount > world.resources.capacities[n]
            ]
            limits = [(name, amount, limit) for name, amount in short if (limit := self._shared(name))]
            if len(limits) == len(short):
                for name, amount, limit in limits:
                    if limit.contested:
                        limit.wanted = max(limit.wanted, amount)
                        self._unsettled[name] = None
                        self.due = min(self.due, world.turn.monotonic + _POLL)

    def _shared(self, name: str) -> _Limit | None:
        limit = self._limits.get(name)
        return limit if limit is not None and limit.shared else None

    def _room(self, name: str, limit: _Limit) -> int:
        """How much this engine may use in this turn, what it already uses included."""
        world = self._world
        if limit.turn is world.turn:
            return limit.room
        limit.turn = world.turn
        size = max(limit.sizes)
        if limit.is_pool:
            stored = world.ledger.get(keys.POOLS + name, int)
            limit.shared, size = stored is not None, stored or size
        limit.room = size
        if limit.shared:
            limit.token, others = self._others(name)
            mine = (self._since or NEVER, world.engine)
            ahead = sum(share.wanted for engine, share in others.items() if (share.since, engine) < mine)
            limit.room -= sum(share.held for share in others.values()) + ahead
            limit.contested = limit.room < size
            if limit.grown:
                limit.room = max(limit.room, limit.share.held)
        return limit.room

    def _others(self, name: str) -> tuple[bytes | None, dict[str, Share]]:
        prefix = keys.limits(name)
        rows = dict(self._world.store.scan(prefix))
        token = rows.pop(keys.limit_token(name), None)
        rows.pop(prefix + self._world.engine, None)
        return token, {key[len(prefix) :]: decode(key, raw, Share) for key, raw in rows.items()}
