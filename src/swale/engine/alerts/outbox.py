"""Delivering letters: claimed, then sent off the loop, then removed or put off.

Each URL of each graph is a lane, whose letters go in order. A crash between sending a letter and removing
it is the one way for it to arrive twice.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from swale.engine.staleness import digest
from swale.engine.turn import Change
from swale.engine.world import Chore, World, log
from swale.periods.durations import format_duration
from swale.store import keys
from swale.store.alerts import Letter, Message
from swale.store.ledger import decode
from swale.store.writing import encode

FIRST_PAUSE = 10.0
LONGEST_PAUSE = 900.0
PATIENCE = 86400.0
"""A letter that fails when it is this old is abandoned."""

_PER_ROUND = 32
_ROUNDS = 3
"""Each round is a process, and lasts as long as its slowest URL."""

_Claimed = tuple[str, Letter]


class Outbox(Chore):
    """A daemon serves every lane. A foreground engine serves those that it has posted to, until one fails."""

    period = 10.0
    listens = False

    def __init__(self, world: World, graph: str | None) -> None:
        super().__init__(world)
        self._graph = graph
        self._posted: set[str] = set()
        self._watched: set[str] = set()
        """Lanes that may hold a letter of its own behind another's. No one else would send that."""
        self._sending: set[str] = set()
        self._results: deque[tuple[str, Letter, str | None]] = deque()
        self._rounds: list[object] = []

    def post(self, change: Change, graph: str, message: Message, urls: tuple[str, ...]) -> None:
        """Add a letter for each URL to a change."""
        from swale.engine.alerts.targets import concealed

        world = self.world
        message = replace(message, body=concealed(message.body, urls, world.environ))
        name, owner = world.ids.new(), None if self._graph is None else world.engine
        for position, url in enumerate(urls):
            lane = f"{keys.OUTBOX}{graph}/{digest([url])}/"
            change.writes[lane + name] = encode(Letter(message, url, position, world.turn.now, owner=owner))
            change.then.append(partial(self._stay, lane))

    def run(self) -> None:
        self._record_results()
        claimed: list[_Claimed] = []
        change = Change()
        if len(self._rounds) < _ROUNDS:
            for key, raw, letter in self._next_letters():
                claimed.append((key, replace(letter, owner=self.world.engine)))
                change.checks[key], change.writes[key] = raw, encode(claimed[-1][1])
                if len(claimed) == _PER_ROUND:
                    break
        if claimed:
            change.then += [partial(self._begin, claimed), self.wake]
            self.contest(change)
        self.busy = bool(self._posted)

    def wind_up(self) -> None:
        self._record_results()

    def _stay(self, lane: str) -> None:
        if self._graph is not None:
            self._posted.add(lane)
            self._watched.add(lane)
            self.busy = True
        self.wake()

    def _next_letters(self) -> Iterator[tuple[str, bytes, Letter]]:
        """The first letter of each lane, if it can be sent now."""
        world, ready = self.world, set()
        for key, raw in self._heads():
            lane = _lane(key)
            if lane not in self._sending:
                with world.tolerating_damage():
                    letter = decode(key, raw, Letter)
                    served = self._graph is None or lane in self._posted or letter.owner == world.engine
                    if served and self._may_send(letter):
                        ready.add(lane)
                        yield key, raw, letter
        self._posted &= self._sending | ready

    def _heads(self) -> Iterator[tuple[str, bytes]]:
        store = self.world.store
        if self._graph is not None:
            for lane in sorted(self._watched):
                yield from store.scan(lane, limit=1)
            return
        start = keys.OUTBOX
        while rows := store.scan(keys.OUTBOX, start=start, limit=64):
            for key, raw in rows:
                if key >= start:
                    start = keys.past(_lane(key))
                    yield key, raw

    def _may_send(self, letter: Letter) -> bool:
        world = self.world
        wait = letter.due - world.turn.now
        # A longer wait comes from a clock that has been set back.
        if self._graph is None and 1e-6 < wait <= 2 * LONGEST_PAUSE:
            self.wake(wait)
            return False
        return letter.owner == world.engine or not world.ledger.is_alive(letter.owner)

    def _begin(self, claimed: list[_Claimed]) -> None:
        self._sending.update(_lane(key) for key, _ in claimed)
        self._rounds.append(claimed)
        self.world.aside(partial(self._send, claimed))

    def _send(self, claimed: list[_Claimed]) -> None:
        """Not on the loop."""
        from swale.engine.alerts.targets import deliver

        world = self.world
        letters = [(letter.url, letter.message) for _, letter in claimed]
        try:
            for index, error in deliver(letters, world.environ, world.sender):
                self._results.append((*claimed[index], error))
                self.wake_from_aside()
        finally:
            self._rounds.remove(claimed)
            self.wake_from_aside()

    def _record_results(self) -> None:
        """No other engine touches a claimed letter while this one can commit. If one did, it has the say."""
        world = self.world
        while self._results:
            key, letter, error = self._results.popleft()
            change = Change({key: encode(letter)}, {key: None})
            if error is not None:
                self._put_off(change, key, letter, error)
            for ending in change.then, change.undo:
                ending += [partial(self._sending.discard, _lane(key)), self.wake]
            world.turn.contested.append(change)

    def _put_off(self, change: Change, key: str, letter: Letter, error: str) -> None:
        from swale.engine.alerts.targets import describe

        now, failures = self.world.turn.now, letter.failures + 1
        self._posted.discard(_lane(key))
        target = describe(letter.url, letter.position, self.world.environ)
        what = f'the alert "{letter.message.title}" to {target}'
        if now - letter.created >= PATIENCE:
            change.then.append(
                partial(log.error, "%s is abandoned after %d tries: %s", what, failures, error)
            )
            return
        pause = min(FIRST_PAUSE * 2 ** min(letter.failures, 20), LONGEST_PAUSE)
        change.writes[key] = encode(replace(letter, due=now + pause, failures=failures, owner=None))
        then = (
            f"it is tried again in {format_duration(pause)}"
            if self._graph is None
            else "a daemon tries again"
        )
        change.then.append(partial(log.warning, "%s was not delivered, and %s: %s", what, then, error))


def _lane(key: str) -> str:
    return key[: key.rindex("/") + 1]
