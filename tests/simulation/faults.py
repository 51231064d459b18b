"""What goes wrong in a history, and when."""

from typing import NamedTuple


class CommitFault(NamedTuple):
    lands: bool
    """The commit is made, and its reply is lost."""
    fatal: bool
    """The process dies there. Otherwise it tries the same turn again."""


COMMIT_FAULTS = [CommitFault(lands, fatal) for lands in (False, True) for fatal in (False, True)]


class RandomFaults:
    """Each kind is switched off in some histories, so that the others can go deep."""

    def __init__(self, rng):
        self._rng = rng
        self._commits = rng.choice([0, 0.02, 0.1])
        self._reads = rng.choice([0, 0, 0.002])
        self.mishaps = rng.choice([0, 0.01, 0.03])
        """The odds at each step of a crash, a freeze, a signal or a step of the clock."""

    def of_commit(self):
        if self._rng.random() < self._commits:
            return self._rng.choices(COMMIT_FAULTS, [3, 1, 3, 1])[0]
        return None

    def fails_read(self):
        return self._reads and self._rng.random() < self._reads


class OneFault:
    """Fails the commit of that number, if any, and nothing else."""

    mishaps = 0

    def __init__(self, number=None, fault=None):
        self._number, self._fault = number, fault
        self.commits = 0

    def of_commit(self):
        self.commits += 1
        return self._fault if self.commits == self._number else None

    def fails_read(self):
        return False
