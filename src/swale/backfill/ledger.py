"""An executor's books: which partitions it has to run, and what became of them."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec

from swale.backfill.history import INTERRUPTED, Manifest, Record, ended, recounted, unattempted
from swale.backfill.layout import VERSION, Entry, Layout, Location, State
from swale.errors import NotFound, Refused
from swale.periods.eligibility import Rerun, Status, Summary, eligible
from swale.periods.plans import Plan
from swale.store.interface import Batch, Conflict, Occupied
from swale.store.opening import open_store


class Ledger:
    """The books of a backfill without a store: only counts, so that memory stays flat."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.summary = Summary(total=plan.count, queued=plan.count)

    def selected(self, rerun: Rerun | None, reverse: bool) -> Iterator[Record]:
        """The partitions to run, in order. Those that are passed over unattempted cost nothing."""
        step = -1 if reverse else 1
        following, beyond = (self.plan.count - 1, -1) if reverse else (0, self.plan.count)

        def queued(until: int) -> Iterator[Record]:
            indexes = range(following, until, step) if eligible(Status.QUEUED, rerun) else ()
            return (unattempted(self.plan, index) for index in indexes)

        for record in self._attempted(reverse):
            yield from queued(record.index)
            if eligible(record.status, rerun):
                yield record
            following = record.index + step
        yield from queued(beyond)

    def note(self, old: Record, new: Record) -> None:
        """Take down a change, which lasts once `commit` returns."""
        self.summary = recounted(self.summary, old.status, new.status)

    def commit(self) -> None:
        """Make all that was noted durable, together."""

    def _attempted(self, reverse: bool) -> Iterator[Record]:
        return iter(())


class StoredLedger(Ledger):
    """Books in a store. Each commit checks the state that the last one wrote, which names this executor.

    So of two that start together one loses, and one that was taken for dead can never write again.
    """

    def __init__(self, plan: Plan, layout: Layout, executor: str) -> None:
        super().__init__(plan)
        self._layout = layout
        self._executor = executor
        self._round = 0
        self._running: set[int] = set()
        self._state: bytes | None = None
        self._writes: dict[str, bytes | None] = {}

    def take_over(self, afresh: bool) -> None:
        """Create the backfill or become its executor. With `afresh`, every partition is queued again."""
        layout = self._layout
        try:
            manifest, state, self._state = layout.head()
        except NotFound:
            manifest = Manifest(VERSION, layout.id, datetime.now(UTC), self.plan)
            self._writes[layout.manifest_key] = msgspec.json.encode(manifest)
        else:
            self._check(manifest.plan, state)
            self._resume(state, afresh)
        self.commit()

    def note(self, old: Record, new: Record) -> None:
        super().note(old, new)
        if new.status is Status.RUNNING:
            self._running.add(new.index)
        else:
            self._running.discard(new.index)
        entry = Entry(new.key, self._round, new.attempts)
        self._writes[self._layout.entry_key(new.index)] = msgspec.json.encode(entry)

    def commit(self) -> None:
        key = self._layout.state_key
        state = msgspec.json.encode(State(self._executor, self.summary, self._round, tuple(self._running)))
        if state == self._state and not self._writes:
            return
        try:
            self._layout.store.commit(Batch(checks={key: self._state}, writes={**self._writes, key: state}))
        except Conflict:
            raise self._taken() from None
        self._state, self._writes = state, {}

    def _attempted(self, reverse: bool) -> Iterator[Record]:
        return self._layout.scan(self.plan, self._round, reverse)

    def _check(self, stored: Plan, state: State) -> None:
        if self._layout.store.alive([state.executor]):
            raise self._taken()
        if stored != self.plan:
            raise Refused(
                f"backfill `{self._layout.id}` has another plan ({stored.partition} in {stored.timezone}, "
                f"from {stored.start.isoformat()} to {stored.end.isoformat()}): resume it with "
                "`manifest(store, id).plan`, or choose a new id"
            )
        # A damaged record is found before anything runs, and not hours in.
        for _ in self._attempted(reverse=False):
            pass

    def _resume(self, state: State, afresh: bool) -> None:
        self.summary, self._round = state.summary, state.round
        for index in state.running:
            left = self._layout.read(self.plan, self._round, index)
            self.note(left, ended(left, Status.CANCELLED, INTERRUPTED, None))
        if afresh:
            self._round += 1
            self.summary = Summary(total=self.plan.count, queued=self.plan.count)

    def _taken(self) -> Refused:
        return Refused(
            f"backfill `{self._layout.id}` has another executor: wait for that process to end, or stop it"
        )


@contextmanager
def stored_ledger(
    plan: Plan, location: Location, id: str, *, afresh: bool, lost: Callable[[], None]
) -> Iterator[Ledger]:
    """Hold a backfill's lock. `lost` is called, from any thread, if a lease that it rests on runs out."""
    executor = uuid.uuid4().hex
    with open_store(location, create=True) as store:
        try:
            presence = store.join(executor, lambda seconds: None if seconds else lost())
        except Occupied as occupied:
            raise Refused(
                f"{store.url} takes one writer at a time, and has {occupied.holder}: wait for it to end, "
                "or give the backfill a store of its own"
            ) from None
        try:
            ledger = StoredLedger(plan, Layout(store, id), executor)
            ledger.take_over(afresh)
            yield ledger
        finally:
            presence.leave()
