"""Commits that other processes hand in to the lease's holder.

A request is an object, and so is its answer. The holder commits a receipt together with the batch, so
that it, or its successor, answers a request that it meets again from the receipt.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from swale.errors import StoreError
from swale.store.bucket.objects import Objects
from swale.store.interface import Batch, Conflict

_RECEIPTS = "\x01receipts/"
"""These keys are not printable, so no scan of the records meets them."""

_RECEIPT_SECONDS = 24 * 3600


class _Receipt(msgspec.Struct, frozen=True):
    at: float
    failed: list[str] = []
    """The checks that failed."""


class Request:
    """A batch that this process has handed in."""

    def __init__(self, objects: Objects, batch: Batch) -> None:
        self._objects = objects
        self._id = f"{time.time_ns():020}-{os.urandom(8).hex()}"
        objects.put(f"requests/{self._id}", msgspec.msgpack.encode(batch))

    def answer(self) -> list[str] | None:
        """The checks that failed, once the holder has answered."""
        found = self._objects.get(f"answers/{self._id}")
        return None if found is None else msgspec.msgpack.decode(found.data, type=_Receipt).failed

    def withdraw(self) -> None:
        """Remove the request and its answer. A holder that has read the request may still apply it."""
        with suppress(StoreError):
            self._objects.delete([f"requests/{self._id}", f"answers/{self._id}"])


class Inbox:
    """The holder's side."""

    def __init__(
        self,
        objects: Objects,
        commit: Callable[[Batch], None],
        scan: Callable[[str, str], list[tuple[str, bytes]]],
    ) -> None:
        self._objects = objects
        self._commit = commit
        self._scan = scan
        self._next_sweep = 0.0

    def serve(self) -> None:
        """Apply and answer the requests that wait, oldest first."""
        for name in sorted(listed.name for listed in self._objects.under("requests")):
            request = name.removeprefix("requests/")
            if receipt := self._settle(request):
                self._objects.put(f"answers/{request}", receipt)
            self._objects.delete([name])
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _RECEIPT_SECONDS / 24
            self._sweep()

    def _settle(self, request: str) -> bytes | None:
        key = _RECEIPTS + request
        for _, receipt in self._scan(key, key):
            return receipt
        found = self._objects.get(f"requests/{request}")
        if found is None:
            return None
        try:
            batch = msgspec.msgpack.decode(found.data, type=Batch)
        except msgspec.DecodeError:
            return None
        batch.writes[key] = receipt = msgspec.msgpack.encode(_Receipt(time.time()))
        try:
            self._commit(batch)
        except Conflict as conflict:
            receipt = msgspec.msgpack.encode(_Receipt(time.time(), sorted(conflict.keys)))
            self._commit(Batch(writes={key: receipt}))
        return receipt

    def _sweep(self) -> None:
        """Forget the requests that were answered long ago, and the answers that nobody came for."""
        old = [
            key
            for key, receipt in self._scan(_RECEIPTS, _RECEIPTS + "\x7f")
            if msgspec.msgpack.decode(receipt, type=_Receipt).at < time.time() - _RECEIPT_SECONDS
        ]
        if old:
            self._objects.delete([f"answers/{key.removeprefix(_RECEIPTS)}" for key in old])
            self._commit(Batch(writes=dict.fromkeys(old)))
