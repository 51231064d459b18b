"""A chore that reads and deletes off the loop, and comes to the loop only to commit."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched

from swale.engine.turn import Change
from swale.engine.world import NEVER, Chore, World, log
from swale.errors import StoreError
from swale.store import keys
from swale.store.ledger import Damaged

Steps = Iterator[list[Change]]
"""The changes of one turn after another. It is resumed once each has landed or been lost."""

PER_TURN = 100
SHORTEST_PERIOD = 1.0
_RETRY_SECONDS = 60.0


class Background(Chore):
    """A pass is a generator. Each of its steps runs aside, and touches nothing of the engine's.

    What it decides rests on reads that may be old by the time of the commit, so every change has checks.
    """

    listens = False

    def __init__(self, world: World, retention: float) -> None:
        super().__init__(world)
        self.retention = retention
        self._steps: Steps | None = None
        self._stepped: deque[list[Change] | None] = deque()
        self._errors: deque[Exception] = deque()
        self._asked = False
        self._again = NEVER
        self._complaint = ""

    def steps(self) -> Steps:
        """One pass."""
        raise NotImplementedError

    def ask(self) -> None:
        """Begin a pass now, or when the one under way has ended."""
        self._asked = True
        self.wake()

    def is_due(self, since: float) -> bool:
        """Whether what dates from then has reached the retention's age. If not, a pass comes when it does."""
        if since + self.retention <= self.world.clock.now() + 1e-6:
            return True
        self._again = min(self._again, since + self.retention)
        return False

    @contextmanager
    def tolerating_faults(self) -> Iterator[None]:
        """Give up one piece of a pass, rather than let it hold up the rest."""
        try:
            yield
        except StoreError as error:
            self._errors.append(error)

    def folders(self, prefix: str) -> Iterator[str]:
        """The distinct names that follow a prefix, at one read each."""
        start = prefix
        while rows := self.world.store.scan(prefix, start=start, limit=1):
            name = rows[0][0].removeprefix(prefix).partition("/")[0]
            yield name
            start = keys.past(f"{prefix}{name}/")

    def run(self) -> None:
        turn = self.world.turn
        if self._steps is None:
            # Whatever is recorded from now on is not due before this.
            self._again = turn.now + max(self.retention, SHORTEST_PERIOD)
            self._steps, self._asked = self.steps(), False
        elif not self._stepped:
            return
        else:
            self._report()
            changes = self._stepped.popleft()
            if changes is None:
                self._steps = None
                self.wake(0.0 if self._asked else max(self._again - turn.now, 0.0))
                return
            turn.contested += changes
        turn.own.then.append(lambda: self.world.aside(self._step))

    def _step(self) -> None:
        assert self._steps is not None
        changes = None
        try:
            changes = next(self._steps, None)
        except Exception as error:
            self._errors.append(error)
        self._stepped.append(changes)
        self.wake_from_aside()

    def _report(self) -> None:
        while self._errors:
            error = self._errors.popleft()
            if isinstance(error, Damaged) or not isinstance(error, StoreError):
                with self.world.tolerating_damage():
                    raise error
            elif self._complaint != str(error):
                self._complaint = str(error)
                log.warning("retention is put off: %s", error)
            self._again = min(self._again, self.world.turn.now + _RETRY_SECONDS)


def in_turns(changes: Iterable[Change]) -> Steps:
    """Changes, a bounded number to a turn."""
    return (list(some) for some in batched(changes, PER_TURN, strict=False))
