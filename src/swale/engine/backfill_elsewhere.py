"""The partitions of a backfill whose runs something else has in hand. They are waited for."""

from collections.abc import Callable, Iterator

from swale.engine.events import Notice
from swale.engine.world import World
from swale.store import keys
from swale.store.ledger import Ledger
from swale.store.records import RunRecord

_POLL = 0.2
_QUIET_SECONDS = 2.0
"""A shorter wait is not spoken of."""


class Elsewhere:
    """Their runs, as they were when the wait began."""

    def __init__(self, world: World, wake: Callable[[float], None]) -> None:
        self._world = world
        self._wake = wake
        self._runs: dict[str, RunRecord] = {}
        self._untold: dict[str, float] = {}
        self._polled = 0.0

    def __len__(self) -> int:
        return len(self._runs)

    def __iter__(self) -> Iterator[RunRecord]:
        return iter(self._runs.values())

    def add(self, run: RunRecord) -> None:
        """Wait for a run."""
        self._runs[run.partition], self._untold[run.partition] = run, self._world.turn.monotonic
        self._wake(_POLL)

    def clear(self) -> None:
        """Wait for none of them any longer."""
        self._runs.clear()
        self._untold.clear()

    def take_freed(self) -> list[str]:
        """The partitions whose runs have been let go of since this was last asked."""
        world, now = self._world, self._world.turn.monotonic
        if not self._runs:
            return []
        self._wake(_POLL)
        if now - self._polled < _POLL / 2:
            return []
        self._polled, freed = now, []
        found = world.ledger.runs([keys.run_path(run.graph, run.partition) for run in self])
        for partition, (run, _) in zip(list(self._runs), found, strict=True):
            if run is None or run.owner is None:
                del self._runs[partition]
                self._untold.pop(partition, None)
                freed.append(partition)
            elif now - self._untold.get(partition, now) >= _QUIET_SECONDS:
                del self._untold[partition]
                holder = engine_label(world.ledger, run.owner)
                text = f"{run.graph}/{partition}: waiting for {holder}, which has the run"
                world.turn.own.events.append(Notice(text))
        return freed


def engine_label(ledger: Ledger, engine: str | None) -> str:
    """What a user knows an owner by."""
    record = ledger.engine(engine)
    return record.label if record else "another process"
