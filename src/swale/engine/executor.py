"""What the engine asks of whatever runs its attempts."""

from collections.abc import Callable
from typing import Protocol

from swale.operators.job import Job, Outcome

Done = Callable[[Job, Outcome], None]


class Executor(Protocol):
    """Runs attempts for one engine. It is called on the event loop, except for `orphans`."""

    def prepare(self, job: Job) -> None:
        """The attempt may be the next to start, or never start. Nothing of the user's may run yet."""

    def start(self, job: Job, done: Done) -> None:
        """Begin the attempt. `done` is called once, later, when none of the attempt's processes is left."""

    def stop(self, job: Job) -> None:
        """End the attempt. Its outcome is `Stopped`, unless it succeeded first."""

    def orphans(self, engine: str) -> set[str]:
        """The `Job.task` of each attempt of a dead engine that still has a process on this host."""

    def extend(self, seconds: float) -> None:
        """The engine's lease lasts this much longer. Attempts end before it does, unless it is extended."""

    def wind_down(self) -> None:
        """The engine was told to stop. An attempt that the same signal ends is `Stopped`, not `Failed`."""

    def kill(self) -> None:
        """End every attempt now. Those that were told to stop lose what is left of their time to clean up."""

    async def close(self) -> None:
        """End what still runs, and release every process and file."""
