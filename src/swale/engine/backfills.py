"""The backfills that an engine owns: a foreground command's one, or a daemon's detached ones."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from swale.engine.backfill_elsewhere import engine_label
from swale.engine.backfill_pass import Pass
from swale.engine.blueprints import Blueprints
from swale.engine.claims import unserved_pools
from swale.engine.events import BackfillEvent
from swale.engine.ids import Ids
from swale.engine.run import Run
from swale.engine.runs import Runs
from swale.engine.turn import Change
from swale.engine.world import Chore, World
from swale.errors import Refused, SwaleError
from swale.store import keys
from swale.store.alerts import News
from swale.store.interface import Batch
from swale.store.ledger import Damaged, Ledger, Seen
from swale.store.orders import BackfillRecord
from swale.store.writing import put_backfill


class BackfillOrder(msgspec.Struct):
    """The pass that a foreground command asks for. It outlasts an engine that has to be replaced."""

    record: BackfillRecord
    error: SwaleError | None = None


def busy(ledger: Ledger, backfill: BackfillRecord) -> Refused:
    """The refusal of a second executor."""
    who = engine_label(ledger, backfill.owner)
    return Refused(
        f"backfill {backfill.id} is being run by {who}: watch it with `swale backfills {backfill.id}`, "
        "or end it by adding --cancel"
    )


class Backfills(Chore):
    """A backfill is claimed as a run is, so it has one executor at a time."""

    def __init__(self, world: World, runs: Runs, order: BackfillOrder | None = None) -> None:
        super().__init__(world)
        self._runs = runs
        self._order = order
        self._passes: dict[str, Pass] = {}
        self._next_look = 0.0
        self.on_end: list[Callable[[BackfillRecord, Change], None]] = []
        """Told when a backfill has run to its end or was cancelled, with the change that records it."""
        runs.on_place.append(self._place_freed)

    def run(self) -> None:
        world = self.world
        for name, current in list(self._passes.items()):
            current.advance()
            if current.ended:
                world.turn.own.then.append(partial(self._ended, name))
                for tell in self.on_end:
                    tell(current.record, world.turn.own)
        if self._order is not None:
            if not self._passes and not world.finished:
                self._take_up(self._order)
        elif world.turn.signalled or world.turn.monotonic >= self._next_look:
            self._next_look = world.turn.monotonic + self.period
            for _, raw in world.store.scan(keys.UNFINISHED_BACKFILLS):
                if raw.decode() not in self._passes:
                    with world.tolerating_damage():
                        self._claim_detached(world.ledger.backfill(raw.decode()))

    def cancel(self, name: str, contested: Change) -> Change | None:
        """Cancel a backfill that this engine owns, or as a daemon one that none does."""
        current = self._passes.get(name)
        if current is not None:
            if current.ended:
                return None
            current.cancel()
            return self.world.turn.own
        record = self.world.ledger.backfill(name).expect(contested)
        if self._order is not None or (record is not None and record.owner is not None):
            return None
        cancel_unowned(contested, name, record, self.world.turn.now, self.world.blueprints, self.world.ids)
        return contested

    def wind_up(self) -> None:
        for current in self._passes.values():
            if not current.ended:
                current.end("queued" if current.record.detached else "interrupted")

    def _take_up(self, order: BackfillOrder) -> None:
        world = self.world
        seen = world.ledger.backfill(order.record.id)
        if seen.record is None or seen.record.owner is None:
            self._claim(seen, order.record)
        elif world.ledger.is_alive(seen.record.owner):
            order.error, world.finished = busy(world.ledger, seen.record), True
        else:
            world.signalled = True

    def _claim_detached(self, seen: Seen[BackfillRecord]) -> None:
        world, record = self.world, seen.record
        if record is None or not record.detached or record.state != "queued":
            return
        if not unserved_pools(world.blueprints[record.version.definition].graph, world.options.pools):
            # A pass that is resumed tries its failed partitions again, and so counts them again.
            self._claim(seen, replace(record, failed=0))

    def _claim(self, seen: Seen[BackfillRecord], wanted: BackfillRecord) -> None:
        world, change = self.world, Change()
        started = wanted.started_at or world.turn.now
        record = replace(wanted, owner=world.engine, state="active", started_at=started, ended_at=None)
        put_backfill(change, seen.expect(change), record)
        change.events.append(BackfillEvent(record))
        current = Pass(world, self._runs, record, self.wake)
        change.then += [partial(self._passes.__setitem__, record.id, current), self.wake]
        self.contest(change)

    def _ended(self, name: str) -> None:
        del self._passes[name]
        self.world.finished = self._order is not None

    def _place_freed(self, run: Run) -> None:
        current = self._passes.get(run.record.backfill or "")
        if current is not None:
            self.wake()
            if run.closed:
                self._runs.recorder.change(run).then.append(partial(current.closed, run))


def cancel_unowned(
    batch: Batch, name: str, record: BackfillRecord | None, now: float, blueprints: Blueprints, ids: Ids
) -> None:
    """Cancel a backfill that has no executor, and leave its alert to the next engine that sends one."""
    if record is None or not record.unfinished:
        raise Refused(f"backfill {name} is not under way")
    cancelled = replace(record, state="cancelled", owner=None, ended_at=now)
    put_backfill(batch, record, cancelled)
    with suppress(Damaged):
        graph = blueprints[record.version.definition].graph
        if graph.notify:
            from swale.engine.alerts import causes, wording

            causes.note(batch, graph, News(wording.backfill_ended(cancelled, None)), ids)
