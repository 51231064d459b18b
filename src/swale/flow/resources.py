"""Named capacities, held for as long as a task runs."""

from collections.abc import Hashable, Mapping

Demand = tuple[tuple[str, int], ...]
"""Amounts by resource name."""


class ResourcePool:
    """Capacities by name, and who holds how much of them. Several runs may share one."""

    def __init__(self, capacities: Mapping[str, int] | None = None) -> None:
        self.capacities = dict(capacities or {})
        self.used: dict[str, int] = {}
        self.runs: set[str] = set()
        """The ids of the runs that were made or restored on it."""
        self._holders: dict[Hashable, Demand] = {}

    def available(self, name: str) -> int:
        """How much is free. Less than nothing, if the capacity was lowered below what is held."""
        return self.capacities.get(name, 0) - self.used.get(name, 0)

    def lacking(self, demand: Demand) -> list[str]:
        """The resources of which less is free than is asked."""
        return [name for name, amount in demand if self.available(name) < amount]

    def fits(self, demand: Demand, taken: Mapping[str, int]) -> bool:
        """Whether all of the demand would be free, were that much taken."""
        capacities = self.capacities
        for name, amount in demand:  # noqa: SIM110 - `all` takes three times as long, for every start.
            if taken.get(name, 0) + amount > capacities.get(name, 0):
                return False
        return True

    def acquire(self, holder: Hashable, demand: Demand) -> None:
        """Count the amounts as held, whether or not they fit. A holder holds once."""
        if demand and holder not in self._holders:
            self._holders[holder] = demand
            used = self.used
            for name, amount in demand:
                used[name] = used.get(name, 0) + amount

    def release(self, holder: Hashable) -> None:
        """Free what the holder holds, if anything."""
        used = self.used
        for name, amount in self._holders.pop(holder, ()):
            if used[name] == amount:
                del used[name]
            else:
                used[name] -= amount

    def release_run(self, run: str) -> None:
        """Free what the tasks of a run hold. Each holds under the run's id and its own."""
        for holder in list(self._holders):
            if isinstance(holder, tuple) and holder[0] == run:
                self.release(holder)
