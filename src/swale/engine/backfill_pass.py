"""One pass over a backfill's plan: it keeps a few partitions in flight, and never holds the rest."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched

from msgspec.structs import replace

from swale.definition.graph import Graph, Input
from swale.engine.backfill_elsewhere import Elsewhere
from swale.engine.backfill_progress import Eligibility, existing_runs, partition_status
from swale.engine.events import BackfillEvent, Notice
from swale.engine.inputs import Piece
from swale.engine.reruns import rerun
from swale.engine.run import Run
from swale.engine.runs import Runs
from swale.engine.selection import require_inputs
from swale.engine.turn import Change
from swale.engine.world import World
from swale.errors import UserError
from swale.flow.status import READY, RUNNING
from swale.periods.interval import Interval
from swale.store import keys
from swale.store.ledger import Damaged, Seen
from swale.store.orders import BackfillRecord, BackfillStatus
from swale.store.records import RunRecord, RunStatus
from swale.store.writing import put_backfill

_LOOKS_PER_TURN = 500
_PAGE = 64
_WAITING = 256
"""How many of its runs may wait for other graphs, beyond those that have a place."""
_STUCK_SECONDS = 2.0
_COUNT_SECONDS = 0.05
"""How long the count of successes may wait for another commit to carry it."""


class Pass:
    """The backfill that `record` describes, which this engine owns."""

    def __init__(
        self, world: World, runs: Runs, record: BackfillRecord, wake: Callable[[float], None]
    ) -> None:
        self._world = world
        self._runs = runs
        self._wake = wake
        self.record = self._stored = record
        self._blueprint = world.blueprints[record.version.definition]
        self._eligible = Eligibility(world.ledger, runs.inputs.stale, record, self._blueprint)
        self._own_past = own_past(self._blueprint.graph)
        self._chained = bool(self._own_past)
        self._ahead = self._partitions()
        self._again: deque[str] = deque()
        self._flying: dict[str, Run] = {}
        self._elsewhere = Elsewhere(world, wake)
        self._tries: dict[str, int] = {}
        self._retries = record.options.retries
        self._idle_since: float | None = None
        self._exhausted = self._halted = self._cancelled = self._noticed = False
        self.ended = False

    def advance(self) -> None:
        """Count what has settled, take up more partitions, and end when nothing is left."""
        self._again += self._elsewhere.take_freed()
        failing = any(self._is_last_failure(run) for run in self._flying.values() if run.closed)
        if (failing or self.record.failed) and self.record.options.on_failure != "continue":
            self._halt(cancel=self.record.options.on_failure == "fail-fast")
        self._feed()
        self._see_to_waiting()
        if not (self._flying or self._elsewhere or self._again) and (self._halted or self._exhausted):
            failed = self.record.failed or self.record.error or self._halted
            self.end("cancelled" if self._cancelled else "failed" if failed else "complete")
        self._write()

    def cancel(self) -> None:
        """Start nothing more, and cancel what is in flight."""
        self._cancelled = True
        self._halt(cancel=True)
        self._wake(0)

    def end(self, state: BackfillStatus) -> None:
        """Let go of the backfill."""
        self.ended = True
        self.record = replace(self.record, state=state, owner=None, ended_at=self._world.turn.now)
        self._write()

    def _partitions(self) -> Iterator[tuple[str, Interval | None, Seen[RunRecord]]]:
        record, ledger = self.record, self._world.ledger
        reverse = record.options.reverse and not self._chained
        found: Iterator[tuple[str, Interval | None]]
        if record.options.rerun in ("failed", "stale"):
            found = ((run.partition, None) for run in existing_runs(ledger, record, reverse=reverse))
        else:
            found = ((piece.key, Interval(piece.start, piece.end)) for piece in record.plan.slices(reverse))
        for page in batched(found, _PAGE, strict=False):
            names, intervals = zip(*page, strict=True)
            runs = ledger.runs([keys.run_path(record.graph, name) for name in names])
            yield from zip(names, intervals, runs, strict=True)

    def _feed(self) -> None:
        options = self.record.options
        room = options.max_parallel - len(self._elsewhere) - sum(map(_keeps_place, self._flying.values()))
        most = options.max_parallel + (options.max_parallel if self._chained else _WAITING)
        for _ in range(_LOOKS_PER_TURN):
            if room <= 0 or sum(not run.closed for run in self._flying.values()) >= most:
                return
            try:
                if self._again:
                    partition, interval = self._again.popleft(), None
                    # A halt takes up nothing new, but a partition that has begun still gets its retries.
                    if self._halted and partition not in self._tries:
                        continue
                    seen = self._world.ledger.run(keys.run_path(self.record.graph, partition))
                elif self._halted:
                    return
                elif (following := next(self._ahead, None)) is not None:
                    partition, interval, seen = following
                else:
                    self._exhausted = True
                    return
                room -= self._consider(partition, interval, seen)
            except (UserError, Damaged) as error:
                self.record = replace(self.record, error=str(error))
                self._halt(cancel=False)
        self._wake(0)

    def _consider(self, partition: str, interval: Interval | None, seen: Seen[RunRecord]) -> bool:
        """Take the partition up if it is to run. True if that uses a place."""
        world, backfill, old = self._world, self.record, seen.record
        path = keys.run_path(backfill.graph, partition)
        status = partition_status(old, backfill, ())
        if partition not in self._tries and not self._eligible(old, status):
            return False
        if path in self._runs.owned:
            self._elsewhere.add(self._runs.owned[path].record)
            return True
        if old is not None and old.owner is not None:
            self._elsewhere.add(old)
            return True
        if backfill.select:
            try:
                require_inputs(self._blueprint.tasks, backfill.select, world.ledger.nodes(path))
            except UserError as error:
                raise UserError(f"{backfill.graph}/{partition}: {error}") from None
        base = old or RunRecord(
            backfill.graph, partition, world.ids.new(), backfill.version, world.turn.now, "backfill"
        )
        declared = self._blueprint.graph.params
        record = replace(
            base,
            version=backfill.version,
            partitioned=self._blueprint.grid.partitioned,
            params={
                name: value for name, value in (base.params | backfill.params).items() if name in declared
            },
            interval=backfill.plan.interval(partition) if backfill.plan.clipped else base.interval,
            select=backfill.select,
            for_daemon=base.for_daemon and base.settled is None,
            backfill=backfill.id,
            backfill_pass=backfill.pass_id,
        )
        place = (f"backfill:{backfill.id}", backfill.options.max_parallel)
        run = self._flying[partition] = self._runs.open(
            seen, record, place=place, workers=backfill.options.workers
        )
        if record.interval is None:
            run.interval = interval
        if old is not None:
            mode = backfill.options.rerun
            begun = old.backfill_pass == backfill.pass_id and mode == "all"
            rerun(run, mode if mode in ("all", "stale") and not begun else "failed", self._runs.inputs)
        assert run.claim is not None
        run.claim.undo.append(partial(self._lost, partition))
        self._runs.tend()
        return _keeps_place(run)

    def closed(self, run: Run) -> None:
        """A run has been let go of, and that is committed."""
        partition, record = run.record.partition, self.record
        if self._flying.get(partition) is not run:
            return
        del self._flying[partition]
        routine = run.record.state is RunStatus.COMPLETE and self._flying
        self._wake(_COUNT_SECONDS if routine else 0)
        if run.record.state is RunStatus.FAILED and not self._is_last_failure(run):
            self._tries[partition] = self._tries.get(partition, 0) + 1
            self._again.append(partition)
            return
        self._tries.pop(partition, None)
        if run.record.state is RunStatus.COMPLETE:
            self.record = replace(record, succeeded=record.succeeded + 1)
        elif run.record.state is RunStatus.FAILED:
            self.record = replace(record, failed=record.failed + 1)
        elif not self._halted:
            self.record = replace(record, error=f"{record.graph}/{partition} was cancelled")

    def _is_last_failure(self, run: Run) -> bool:
        tries = self._tries.get(run.record.partition, 0)
        return run.record.state is RunStatus.FAILED and tries >= self._retries

    def _lost(self, partition: str) -> None:
        self._flying.pop(partition, None)
        self._again.append(partition)
        self._wake(0)

    def _halt(self, *, cancel: bool) -> None:
        self._halted = True
        self._elsewhere.clear()
        if not cancel:
            return
        self._retries = 0
        self._tries.clear()
        for run in self._flying.values():
            if not run.closed and not run.state.cancelled:
                run.scheduler.cancel(run.state)
                self._runs.touch(run)

    def _see_to_waiting(self) -> None:
        """Say what the backfill waits for, and let go of runs that wait for what it will never make."""
        world = self._world
        runs = [run for run in self._flying.values() if not run.closed]
        broken = self._chained and self.record.failed > 0
        if (
            not (runs or self._elsewhere)
            or len(runs) < len(self._flying)
            or any(map(_has_work, runs))
            or not all(broken and self._lacks_own_past(run) for run in self._elsewhere)
        ):
            self._idle_since = None
            return
        self._idle_since = self._idle_since or world.turn.monotonic
        stuck = world.turn.monotonic - self._idle_since >= _STUCK_SECONDS
        if self._halted or (stuck and broken):
            self._halt(cancel=False)
            for run in runs:
                self._runs.release(run)
        elif not stuck:
            self._wake(_STUCK_SECONDS)
        elif not self._noticed:
            self._noticed = True
            held = next((task for task in runs[0].state.tasks.values() if task.at_gate), None)
            if held is not None:
                name = f"{self.record.graph}/{runs[0].record.partition}"
                world.turn.own.events.append(Notice(f"{name}: {held.id}: {held.detail}"))

    def _lacks_own_past(self, run: RunRecord) -> bool:
        found = (self._runs.inputs.gather(run, self._blueprint, entry) for entry in self._own_past)
        return any(isinstance(each, Piece) for each in found)

    def _write(self) -> None:
        if self.record is not self._stored:
            change: Change = self._world.turn.own
            put_backfill(change, self._stored, self.record)
            change.events.append(BackfillEvent(self.record))
            self._stored = self.record


def own_past(graph: Graph) -> list[Input]:
    """What a partition needs of earlier ones of the same graph. With any, they must run oldest first."""
    return [entry for node in graph.nodes for entry in node.inputs if entry.graph == graph.name]


def _keeps_place(run: Run) -> bool:
    """One that has just failed does, in case it is tried again."""
    return run.record.state is RunStatus.FAILED if run.closed else _has_work(run)


def _has_work(run: Run) -> bool:
    return not run.closed and bool(run.state.counts[READY] or run.state.counts[RUNNING])
