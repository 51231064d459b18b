"""The moment at which a run expires. That is one small change, however large the run; the sweep follows."""

from collections.abc import Iterator

from msgspec.structs import replace

from swale.engine.retention.background import PER_TURN, Background, Steps, in_turns
from swale.engine.turn import Change
from swale.engine.world import World
from swale.store import keys
from swale.store.records import RunStatus
from swale.store.writing import idle_entry, put_run


class Expiry(Background):
    """Walks the idle runs, oldest first. Those of an unfinished backfill leave that index until it ends."""

    period = 600.0

    def __init__(self, world: World, retention: float, sweeper: Background) -> None:
        super().__init__(world, retention)
        self._sweeper = sweeper

    def steps(self) -> Steps:
        yield from in_turns(self._no_longer_spared())
        while True:
            rows = self.world.store.scan(keys.IDLE, limit=PER_TURN)
            due = [(key, path) for key, path in rows if self.is_due(keys.instant(key.split("/")[1]))]
            changes = []
            for key, path in due:
                with self.tolerating_faults():
                    changes.append(self._expire(key, path.decode()))
            if not changes:
                return
            yield changes

    def _expire(self, entry: str, path: str) -> Change:
        change = Change({entry: path.encode()}, {entry: None})
        run = self.world.ledger.run(path).expect(change)
        if run is not None:
            if idle_entry(run) != entry:
                return change
            if run.backfill is not None:
                key = keys.UNFINISHED_BACKFILLS + run.backfill
                unfinished = change.checks[key] = self.world.store.get(key)
                if unfinished is not None:
                    change.writes[f"{keys.SPARED}{run.backfill}/{entry}"] = path.encode()
                    return change
            after = replace(run, expired=True)
            if run.settled is None:
                after = replace(after, state=RunStatus.CANCELLED, settled=run.left or run.requested)
            put_run(change, run, after)
        change.writes[keys.SWEEPS + path] = entry.encode()
        change.then.append(self._sweeper.ask)
        return change

    def _no_longer_spared(self) -> Iterator[Change]:
        """An entry goes back as it was. If its run has changed meanwhile, the walk finds it stale."""
        for backfill in self.folders(keys.SPARED):
            if self.world.store.get(keys.UNFINISHED_BACKFILLS + backfill) is None:
                prefix = f"{keys.SPARED}{backfill}/"
                for key, path in self.world.ledger.rows(prefix):
                    yield Change({key: path}, {key: None, key.removeprefix(prefix): path})
