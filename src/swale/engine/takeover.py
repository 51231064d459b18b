"""Taking over from engines that have died."""

from functools import partial

from msgspec.structs import replace

from swale.engine.turn import Change
from swale.engine.world import Chore, log
from swale.store import keys
from swale.store.ledger import decode
from swale.store.records import EngineRecord
from swale.store.writing import end_engine, put_backfill, put_run


class Takeover(Chore):
    """Revokes a dead engine's registration, and frees all that it held in the same commit.

    Every commit of an engine changes its registration, so the check of that one key shows that what was
    read of its holdings is whole.
    """

    def run(self) -> None:
        world = self.world
        others = {
            key: (raw, decode(key, raw, EngineRecord))
            for key, raw in world.store.scan(keys.ENGINES)
            if key != keys.ENGINES + world.engine
        }
        alive = world.store.alive([engine.id for _, engine in others.values()]) if others else set()
        world.peers = [engine for _, engine in others.values() if engine.id in alive]
        for key, (raw, engine) in others.items():
            if engine.id not in alive:
                self.contest(self._revoke(engine, Change({key: raw}, signal=True)))

    def _revoke(self, engine: EngineRecord, change: Change) -> Change:
        world, ledger = self.world, self.world.ledger
        end_engine(change, engine)
        owned = list(ledger.rows(f"{keys.OWNED}{engine.id}/"))
        for (key, path), seen in zip(owned, ledger.indexed_runs(owned), strict=True):
            change.writes[key] = None
            if seen.record is not None and seen.record.owner == engine.id:
                put_run(change, seen.record, replace(seen.record, owner=None, left=world.turn.now))
                log.info("%s: its engine has died", path.decode())
        for key, _ in ledger.rows(keys.LIMITS):
            if key.endswith(f"/{engine.id}"):
                change.writes[key] = None
        for _, name in ledger.rows(keys.UNFINISHED_BACKFILLS):
            backfill = ledger.backfill(name.decode()).record
            if backfill is not None and backfill.owner == engine.id:
                state = "queued" if backfill.detached else "interrupted"
                put_backfill(change, backfill, replace(backfill, owner=None, state=state))
        # Asking for its orphans also clears away what it left on this host.
        change.then += [world.signal, partial(world.executor.orphans, engine.id)]
        return change
