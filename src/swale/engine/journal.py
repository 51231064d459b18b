"""Committing a turn under the engine's registration.

Every commit checks the registration and writes it back with the next sequence number. Another engine
takes over by deleting the registration, so from then on no commit of this one can land; and when a reply
is lost, the number that the store holds says whether the commit landed.
"""

import msgspec

from swale.engine.turn import Change, Turn
from swale.errors import StoreError
from swale.store import keys
from swale.store.interface import Batch, Conflict, Store
from swale.store.records import EngineRecord
from swale.store.writing import count, encode, end_engine


class Revoked(StoreError):
    """Another engine has taken over what this one owned."""


class Journal:
    """One engine's commits."""

    def __init__(self, store: Store, registration: EngineRecord) -> None:
        self._store = store
        self._key = keys.ENGINES + registration.id
        self._registration = registration
        self._stored: bytes | None = None

    def end(self, turn: Turn) -> None:
        """Have the turn remove the registration."""
        end_engine(turn.own, self._registration)

    def commit(self, turn: Turn, *, wait: bool) -> None:
        """Commit all of the turn whose checks hold. After `Busy` or a `StoreError`, call it again."""
        if turn.contested:
            _drop_overlaps(turn)
        registration = msgspec.structs.replace(self._registration, sequence=self._registration.sequence + 1)
        value = None if turn.last else encode(registration)
        while True:
            batch = _merged(turn) if turn.contested else turn.own
            if not (batch.writes or batch.counts) and self._stored is not None:
                return
            batch.checks[self._key] = self._stored
            batch.writes[self._key] = value
            try:
                self._store.commit(batch, wait=wait)
                break
            except Conflict as conflict:
                failed = conflict.keys
            if self._key not in failed:
                turn.drop(lambda change: not failed.isdisjoint(change.checks))  # noqa: B023
            elif self._store.get(self._key) == value:
                break
            else:
                raise Revoked("another engine took this one for dead, and has taken over its runs")
        self._registration, self._stored = registration, value


def _drop_overlaps(turn: Turn) -> None:
    """Each change was decided from the store, not from the others: of two that meet, the later is dropped."""
    written = set(turn.own.writes)

    def overlaps(change: Change) -> bool:
        if not written.isdisjoint(change.checks):
            return True
        written.update(change.writes)
        return False

    turn.drop(overlaps)


def _merged(turn: Turn) -> Batch:
    batch = Batch()
    for change in turn.own, *turn.contested:
        batch.checks.update(change.checks)
        batch.writes.update(change.writes)
        batch.signal |= change.signal
        for key, amount in change.counts.items():
            count(batch, key, amount)
    return batch
