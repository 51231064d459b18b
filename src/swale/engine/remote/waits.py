"""Recording why an attempt that has started is on no worker yet, so that `status` and `why` can say it."""

from collections import deque

from swale.engine.core import Chores
from swale.engine.remote.routing import RoutingExecutor
from swale.engine.runs import Runs
from swale.engine.world import NEVER, Chore, World


def with_waits(chores: Chores) -> Chores:
    """The chores of an engine whose executor is a `RoutingExecutor`."""
    return lambda world, runs: [*chores(world, runs), _Waits(world, runs)]


class _Waits(Chore):
    """The reason is the `detail` of the running node or member."""

    period = NEVER
    listens = False

    def __init__(self, world: World, runs: Runs) -> None:
        super().__init__(world)
        self._runs = runs
        self._news: deque[tuple[str, str | None]] = deque()
        assert isinstance(world.executor, RoutingExecutor)
        world.executor.on_wait = self._heard

    def run(self) -> None:
        while self._news:
            attempt, reason = self._news.popleft()
            if (flight := self._runs.attempts.flights.get(attempt)) is not None:
                task = flight.run.state.tasks[flight.task]
                if not task.stopping:
                    task.detail = reason
                    self._runs.recorder.write(flight.run, task)

    def _heard(self, attempt: str, reason: str | None) -> None:
        self._news.append((attempt, reason))
        self.wake_from_aside()
