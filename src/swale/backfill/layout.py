"""A backfill's keys in a store, and the reading of them.

lib/<id>/manifest      the plan
lib/<id>/state         its executor, its round and its counts; every commit checks and rewrites it
lib/<id>/p/<position>  a partition that has been attempted
"""

import os
import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from swale.backfill.history import Attempt, Manifest, Record, unattempted
from swale.errors import NotFound, Refused, UserError
from swale.periods.eligibility import Status, Summary
from swale.periods.plans import Plan
from swale.store.interface import Store

VERSION = 1
Location = str | os.PathLike[str]

_PAGE = 500


class State(msgspec.Struct, frozen=True):
    """Where a backfill stands."""

    executor: str
    summary: Summary
    round: int = 0
    """Rises with each `rerun="all"`. A partition that was last attempted in an earlier round is queued."""
    running: tuple[int, ...] = ()


class Entry(msgspec.Struct, frozen=True):
    """What the plan cannot tell about a partition. The key ties it to that plan."""

    key: str
    round: int
    attempts: tuple[Attempt, ...]


def check_id(id: str) -> None:
    """Refuse an id that could reach outside its own keys."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", id):
        raise UserError(f"`{id}` is not a backfill id: 1 to 128 letters, digits, `_` and `-`")


class Layout:
    """One backfill's part of a store."""

    def __init__(self, store: Store, id: str) -> None:
        self.store = store
        self.id = id
        self.manifest_key = f"lib/{id}/manifest"
        self.state_key = f"lib/{id}/state"
        self._entries = f"lib/{id}/p/"

    def entry_key(self, index: int) -> str:
        """Where a partition is kept. Eighteen digits number every microsecond of the calendar."""
        return f"{self._entries}{index:018}"

    def head(self) -> tuple[Manifest, State, bytes]:
        """The manifest and the state, with the state's bytes for a commit to check."""
        manifest_bytes, state_bytes = self.store.get_many([self.manifest_key, self.state_key])
        if manifest_bytes is None and state_bytes is None:
            raise NotFound(f"there is no backfill `{self.id}` in {self.store.url}")
        manifest = self._decode(self.manifest_key, manifest_bytes or b"", Manifest)
        if (manifest.version, manifest.id) != (VERSION, self.id):
            raise self._damaged(self.manifest_key, f"it is `{manifest.id}`, of version {manifest.version}")
        state_bytes = state_bytes or b""
        return manifest, self._decode(self.state_key, state_bytes, State), state_bytes

    def read(self, plan: Plan, round: int, index: int) -> Record:
        """The record of the partition at a position."""
        key = self.entry_key(index)
        value = self.store.get(key)
        return unattempted(plan, index) if value is None else self._record(plan, round, key, value)

    def scan(self, plan: Plan, round: int, reverse: bool = False) -> Iterator[Record]:
        """The partitions that have been attempted, in order, read a page at a time."""
        following = None
        while True:
            page = self.store.scan(self._entries, start=following, reverse=reverse, limit=_PAGE + 1)
            for key, value in page[:_PAGE]:
                yield self._record(plan, round, key, value)
            if len(page) <= _PAGE:
                return
            following = page[-1][0]

    def _record(self, plan: Plan, round: int, key: str, value: bytes) -> Record:
        entry, position = self._decode(key, value, Entry), key.removeprefix(self._entries)
        planned = (
            unattempted(plan, int(position)) if position.isdigit() and int(position) < plan.count else None
        )
        if planned is None or planned.key != entry.key or not entry.attempts:
            raise self._damaged(key, f"it is no record of the plan's partition there, but of `{entry.key}`")
        status = entry.attempts[-1].status if entry.round >= round else Status.QUEUED
        return replace(planned, status=status, attempts=entry.attempts)

    def _decode[T](self, key: str, value: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(value, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, UserError) as error:
            raise self._damaged(key, str(error)) from None

    def _damaged(self, key: str, reason: str) -> Refused:
        return Refused(
            f"backfill `{self.id}` in {self.store.url} cannot be used, because `{key}` is damaged or "
            f"foreign ({reason}): restore the store, or start again under another id"
        )
