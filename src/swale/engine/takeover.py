"""Taking over from engines that have died."""

from functools import partial

from msgspec.structs import replace

from swale.engine.turn import Change
from swale.engine.world import Chore, log
from swale.store import keys
from swale.store.interface import Batch
from swale.store.ledger import Ledger, decode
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
                change = Change({key: raw}, signal=True)
                for path in revoke(change, world.ledger, engine, world.turn.now):
                    change.then.append(partial(log.info, "%s: its engine has died", path))
                # Asking for its orphans also clears away what it left on this host.
                change.then += [world.signal, partial(world.executor.orphans, engine.id)]
                self.contest(change)


def revoke(batch: Batch, ledger: Ledger, engine: EngineRecord, now: float) -> list[str]:
    """End a registration that the batch checks, and free what it held. Returns the paths of its runs.

    The runs and backfills are checked too: an engine that never heard of its first commit makes it again,
    and so can bring back a registration that looks the same.
    """
    end_engine(batch, engine)
    owned = list(ledger.rows(f"{keys.OWNED}{engine.id}/"))
    freed = []
    for (key, path), seen in zip(owned, ledger.indexed_runs(owned), strict=True):
        batch.writes[key] = None
        if seen.record is not None and seen.record.owner == engine.id:
            put_run(batch, seen.expect(batch), replace(seen.record, owner=None, left=now))
            freed.append(path.decode())
    for key, _ in ledger.rows(keys.LIMITS):
        if key.endswith(f"/{engine.id}"):
            batch.writes[key] = None
    for _, name in ledger.rows(keys.UNFINISHED_BACKFILLS):
        found = ledger.backfill(name.decode())
        if found.record is not None and found.record.owner == engine.id:
            state = "queued" if found.record.detached else "interrupted"
            put_backfill(batch, found.expect(batch), replace(found.record, owner=None, state=state))
    return freed
