"""One process's way to the store, on which faults happen and other processes get in between."""

from swale.errors import StoreError
from swale.store.interface import Conflict, Store


class Wire(Store):
    """`process` is None for a user's command."""

    url = "the simulated store"
    local = True

    def __init__(self, history, process=None):
        self._history, self._process, self._real = history, process, history.store
        self.blobs = self._real.blobs

    def get(self, key):
        self._history.before_read()
        return self._real.get(key)

    def get_many(self, keys):
        self._history.before_read()
        return self._real.get_many(keys)

    def scan(self, prefix, *, start=None, reverse=False, limit=None):
        self._history.before_read()
        return self._real.scan(prefix, start=start, reverse=reverse, limit=limit)

    def alive(self, engines):
        self._history.before_read()
        return self._real.alive(engines)

    def commit(self, batch, *, wait=True):
        history = self._history
        history.meanwhile()
        fault = history.faults.of_commit()
        if fault is not None and not fault.lands:
            raise CommitFailed(fault)
        try:
            self._real.commit(batch, wait=wait)
        except Conflict:
            if fault is None:
                raise
        else:
            history.landed(batch, self._process)
        if fault is not None:
            raise CommitFailed(fault)

    def dump(self):
        return self._real.dump()

    def watch(self, changed):
        return self._real.watch(changed)

    def join(self, engine, renewed):
        return self._real.join(engine, renewed)

    def close(self):
        """The store is the history's."""


class CommitFailed(StoreError):
    def __init__(self, fault):
        super().__init__(f"the store is away: {fault}")
        self.fatal = fault.fatal
