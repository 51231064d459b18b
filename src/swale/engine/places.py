"""Which runs are active. A run holds a place while it has work to do here, and queues for one until then."""

from collections import Counter

from swale.engine.run import Run
from swale.engine.shares import Shares
from swale.engine.world import World
from swale.flow.status import READY, RUNNING
from swale.store.records import RunRecord


def run_limits(record: RunRecord, max_active_runs: int) -> dict[str, int]:
    """The shared limits, with their sizes, of which a run that no backfill has takes one place."""
    limits = {f"runs:{record.graph}": max_active_runs}
    if record.serial:
        limits[f"schedule:{record.schedule}"] = 1
    return limits


class Places:
    """Pauses a run that has no place, and resumes the oldest when one is free."""

    def __init__(self, world: World, shares: Shares) -> None:
        self._world = world
        self._shares = shares
        self._queued: dict[str, Run] = {}
        self._wanted: Counter[str] = Counter()

    def taken(self, limit: str) -> int:
        """How many places all engines hold, with those that this one's runs queue for."""
        mine = self._world.resources.used.get(limit, 0) + self._wanted[limit]
        return mine + self._shares.held_elsewhere(limit)

    def review(self, run: Run) -> bool:
        """Queue the run if it has work and no place; take its place if it has no work. True if so."""
        state = run.state
        if state.counts[READY] or state.counts[RUNNING]:
            if state.parked is not None and run.path not in self._queued:
                self._queued[run.path] = run
                self._wanted.update(name for name, _ in run.place_needed)
            return False
        return self.leave(run)

    def leave(self, run: Run) -> bool:
        """Free the run's place, or its place in the queue. True if it had either."""
        queued = self._unqueue(run)
        if run.state.parked is not None:
            return queued
        self._world.queue.pause(run.state)
        self._world.resources.release(run.path)
        self._shares.touch(run.place_needed)
        return True

    def give_back(self, run: Run) -> None:
        """Return the place that a run has just left, before any other could take it."""
        self._world.resources.acquire(run.path, run.place_needed)
        self._world.queue.resume(run.state)

    def is_queued(self, run: Run) -> bool:
        """Whether it has work and no place."""
        return run.path in self._queued

    def admit(self) -> list[Run]:
        """Give the free places to the runs that have queued longest."""
        if not self._queued:
            return []
        admitted = []
        for run in sorted(self._queued.values(), key=lambda run: run.state.order):
            if self._shares.take(run.path, run.place_needed):
                self._unqueue(run)
                self._world.queue.resume(run.state)
                admitted.append(run)
        return admitted

    def _unqueue(self, run: Run) -> bool:
        if self._queued.pop(run.path, None) is None:
            return False
        for name, _ in run.place_needed:
            self._wanted[name] -= 1
            if not self._wanted[name]:
                del self._wanted[name]
        return True
