"""A daemon takes up the runs that wait for one, as far as there is room."""

from msgspec.structs import replace

from swale.definition.graph import Graph
from swale.engine.options import DEFAULT_POOL
from swale.engine.places import run_limits
from swale.engine.run import Run
from swale.engine.runs import Runs
from swale.engine.turn import Change
from swale.engine.world import Chore, World
from swale.errors import Refused
from swale.store import keys
from swale.store.ledger import Damaged, Seen
from swale.store.records import RunRecord, RunStatus
from swale.store.writing import put_run, queue_lane

_PER_TURN = 64
_PAGE = 16
_POLL = 0.25


def unserved_pools(graph: Graph, pools: dict[str, int]) -> list[str]:
    """The pools of the graph that a daemon with these named pools lacks."""
    return sorted(graph.pools - {DEFAULT_POOL} - pools.keys())


def why_unserved(graph: Graph, daemons: list[dict[str, int]]) -> str | None:
    """What to do if there are daemons, given by their named pools, and each lacks a pool of the graph."""
    lacking = [unserved_pools(graph, pools) for pools in daemons]
    if not lacking or not all(lacking):
        return None
    return f"no daemon serves pool `{lacking[0][0]}`: start one with --pool {lacking[0][0]}=N"


def require_served(world: World, graph: Graph) -> None:
    """Refuse a graph unless this daemon or one of its peers has all its pools."""
    peers = [peer.pools for peer in world.peers if peer.kind == "daemon"]
    if why := why_unserved(graph, [world.options.pools, *peers]):
        raise Refused(why)


class Claims(Chore):
    """Goes through the queue a lane at a time, passing over the rest of a lane whose first cannot start."""

    def __init__(self, world: World, runs: Runs) -> None:
        super().__init__(world)
        self._runs = runs
        self._behind: set[str] = set()
        """The graphs of which runs were left in the queue."""
        self._freed: dict[str, None] = {}
        self._everything = 0.0
        self._budget = 0
        runs.on_place.append(self._place_freed)

    def run(self) -> None:
        world, now = self.world, self.world.turn.monotonic
        shared = any(peer.kind == "daemon" for peer in world.peers)
        self._budget = world.options.concurrency if shared else _PER_TURN
        freed, self._freed = self._freed, {}
        if freed and now < self._everything and not world.turn.signalled:
            prefixes = [f"{keys.QUEUED}{graph}/" for graph in freed]
            self._behind -= freed.keys()
        else:
            prefixes = [keys.QUEUED]
            self._behind.clear()
            self._everything = now + self.period
        for prefix in prefixes:
            self._go_through(prefix, shared)
        if not self._budget:
            self._everything = now
        elif shared and self._behind:
            self._everything = min(self._everything, now + _POLL)
        self.wake(self._everything - now)

    def _go_through(self, prefix: str, shared: bool) -> None:
        start = prefix
        while self._budget and (rows := self.world.store.scan(prefix, start=start, limit=_PAGE)):
            for key, path in rows:
                if key >= start and self._budget:
                    start = key + "!"
                    with self.world.tolerating_damage():
                        full = self._consider(key, path.decode(), shared)
                        start = start if full is None else keys.past(full)
            if len(rows) < _PAGE:
                return

    def _consider(self, key: str, path: str, shared: bool) -> str | None:
        """Claim the run, or return its lane if that has no room."""
        world = self.world
        if path in self._runs.owned:
            return None
        seen = world.ledger.run(path)
        record = seen.record
        if record is None:
            self.contest(Change(seen.checks, {key: None}))
        if record is None or record.owner is not None or record.settled is not None:
            return None
        try:
            graph = world.blueprints[record.version.definition].graph
        except Damaged as damage:
            self._give_up(seen, record, str(damage))
            return None
        if unserved_pools(graph, world.options.pools):
            published = world.ledger.graph(record.graph).record
            # Runs of an older definition must not hide those that follow them.
            return queue_lane(record) if published and published.adopted == record.version else None
        limits = run_limits(record, graph.max_active_runs)
        full = any(self._runs.places.taken(name) >= size for name, size in limits.items())
        if full or (shared and DEFAULT_POOL in graph.pools and self._has_backlog()):
            self._behind.add(record.graph)
            return queue_lane(record)
        self._budget -= 1
        claim = self._runs.open(seen, replace(record, backfill=None)).claim
        assert claim is not None
        claim.undo.append(self.wake)
        self._runs.tend()
        return None

    def _has_backlog(self) -> bool:
        """Whether live work already waits here for a slot, so that another daemon would be quicker."""
        world = self.world
        waiting = sum(
            lane.size
            for lane in world.queue.waiting()
            if len(lane.demand) == 1 and lane.pool == DEFAULT_POOL and not (lane.background or lane.calendar)
        )
        return waiting > world.resources.available(DEFAULT_POOL)

    def _give_up(self, seen: Seen[RunRecord], record: RunRecord, reason: str) -> None:
        change = Change(dict(seen.checks))
        failed = replace(record, state=RunStatus.FAILED, settled=self.world.turn.now, failure=("", reason))
        put_run(change, record, failed)
        self.contest(change)

    def _place_freed(self, run: Run) -> None:
        if run.record.graph in self._behind:
            self._freed[run.record.graph] = None
            self.wake()
