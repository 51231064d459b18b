"""What the parts of one engine share, and the shape of a chore."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from swale.engine.blueprints import Blueprints
from swale.engine.executor import Executor
from swale.engine.ids import Ids
from swale.engine.options import DEFAULT_POOL, Options
from swale.engine.turn import Change, Turn
from swale.flow import Clock, ResourcePool
from swale.flow.admission import ReadyQueue
from swale.store import keys
from swale.store.ledger import Damaged, Ledger
from swale.store.records import EngineRecord

if TYPE_CHECKING:
    from swale.engine.alerts.targets import Sender

log = logging.getLogger("swale")
NEVER = float("inf")


class World:
    """All that an engine is handed, and the turn that it is in."""

    def __init__(
        self,
        engine: str,
        options: Options,
        ledger: Ledger,
        blueprints: Blueprints,
        executor: Executor,
        clock: Clock,
        ids: Ids,
        environ: Mapping[str, str],
    ) -> None:
        self.engine = engine
        self.options = options
        self.ledger = ledger
        self.store = ledger.store
        self.blueprints = blueprints
        self.executor = executor
        self.clock = clock
        self.ids = ids
        self.environ = environ
        self.resources = ResourcePool({DEFAULT_POOL: options.concurrency})
        self.queue = ReadyQueue(self.resources)
        self.turn = Turn(clock.now(), clock.monotonic())
        self.done: dict[str, int] = {}
        """How many attempts have succeeded, by pool."""
        self.peers: list[EngineRecord] = []
        """The other engines that were alive when last looked for."""
        self.signalled = False
        """Something changed in the store, so every chore that listens is due."""
        self.finished = False
        """What a foreground engine was started for is done."""
        self.wake: Callable[[], None] = lambda: None
        """Cuts the wait for the next turn short. Only for the event loop's thread."""
        self.call_soon: Callable[[Callable[[], None]], object] = lambda call: call()
        """Has the event loop make a call. Any thread may use it."""
        self.aside: Callable[[Callable[[], None]], None] = _in_thread
        """Has a call that blocks made off the event loop. Nothing waits for it when the engine ends."""
        self.sender: Sender | None = None
        """Stands in for Apprise."""
        self._reported: set[str] = set()

    def signal(self) -> None:
        """Have the chores look at the store again. Any thread may call this."""
        self.signalled = True
        self.call_soon(self.wake)

    @contextmanager
    def tolerating_damage(self) -> Iterator[None]:
        """Set a damaged record aside and say so, rather than let it hold up all else."""
        try:
            yield
        except Damaged as damage:
            if damage.key not in self._reported:
                self._reported.add(damage.key)
                log.error("%s", damage)
            if damage.raw is not None:
                writes = {damage.key: None, keys.DAMAGED + damage.key: damage.raw}
                self.turn.contested.append(Change({damage.key: damage.raw}, writes, then=[self.signal]))


def _in_thread(call: Callable[[], None]) -> None:
    threading.Thread(target=call, name="swale-aside", daemon=True).start()


class Chore:
    """Something that an engine does now and then. It reads the store, and adds changes to the turn."""

    period = 2.0
    """The most seconds between two passes."""
    listens = True
    """Whether the store's signal makes it due."""
    busy = False
    """Whether it has begun something that a foreground engine should stay for."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.due = 0.0
        """On the monotonic clock."""

    def run(self) -> None:
        """Make one pass."""
        raise NotImplementedError

    def wind_up(self) -> None:
        """The engine is stopping and nothing runs any more: let go of what is owned."""

    def wake(self, delay: float = 0.0) -> None:
        """Make the next pass come no later than that."""
        self.due = min(self.due, self.world.turn.monotonic + delay)

    def wake_from_aside(self) -> None:
        """Make the next pass come at once. Any thread may call this."""
        self.world.call_soon(self.wake)
        self.world.call_soon(self.world.wake)

    def contest(self, change: Change) -> None:
        """Add a change that has checks. If one fails, the next pass comes at once."""
        change.undo.append(self.wake)
        self.world.turn.contested.append(change)
