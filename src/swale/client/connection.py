"""A client's way to its store, and from the names that users type to records."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from swale.engine.blueprints import Blueprint, Blueprints
from swale.engine.ids import Ids
from swale.errors import NotFound, UserError, did_you_mean
from swale.flow import Clock
from swale.flow.state import member_id
from swale.periods.keys import key_text
from swale.periods.tangles import tangle
from swale.store import keys
from swale.store.interface import Batch, Conflict, Store
from swale.store.ledger import Ledger
from swale.store.opening import locate, open_store
from swale.store.orders import BackfillRecord
from swale.store.records import GraphRecord, NodeRecord, RunRecord

if TYPE_CHECKING:
    from swale.operators.registry import OperatorSet


StoreLocation = str | os.PathLike[str] | Store | None


class Connection:
    """The store is opened when it is first needed, and created only by what stores a definition."""

    def __init__(
        self, store: StoreLocation, operators: OperatorSet | None, clock: Clock, ids: Ids | None
    ) -> None:
        self._location = store
        self._operators = operators
        self._ledger: Ledger | None = None
        self._lock = threading.Lock()
        self.clock = clock
        self.ids = ids or Ids(clock)

    def open(self, *, create: bool = False) -> Ledger:
        """The store's records."""
        with self._lock:
            if self._ledger is None:
                where = self._location
                self._ledger = Ledger(where if isinstance(where, Store) else open_store(where, create=create))
            return self._ledger

    def has_store(self) -> bool:
        """Whether the store exists yet. It is opened if it does."""
        try:
            self.open()
        except NotFound:
            return False
        return True

    @property
    def ledger(self) -> Ledger:
        """The records of a store that exists."""
        return self._ledger or self.open()

    @property
    def location(self) -> str:
        """What another process opens the same store by. It may hold a password."""
        where = self._location
        return where.location if isinstance(where, Store) else locate(where).address

    @cached_property
    def blueprints(self) -> Blueprints:
        """The store's definitions."""
        return Blueprints(self.ledger)

    @cached_property
    def operators(self) -> OperatorSet:
        """The operators that definitions may use."""
        from swale.operators.registry import OperatorSet

        return self._operators or OperatorSet.builtin()

    def close(self) -> None:
        """Close the store, if it was opened here."""
        with self._lock:
            ledger, self._ledger = self._ledger, None
            self.__dict__.pop("blueprints", None)
        if ledger is not None and ledger.store is not self._location:
            ledger.store.close()

    def commit[T](self, decide: Callable[[Batch], T]) -> T:
        """Commit what `decide` puts in a batch. If something that it read has changed, it decides again."""
        while True:
            batch = Batch(signal=True)
            result = decide(batch)
            try:
                if batch.writes:
                    self.ledger.store.commit(batch)
            except Conflict:
                continue
            return result

    def each[Item, T](self, read: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
        """What `read` gives for each item. On a bucket, the waits for its answers overlap."""
        reads = [partial(read, item) for item in items]
        return self.ledger.store.gather(reads) if reads else iter(())

    def together(self, *reads: Callable[[], Any]) -> list[Any]:
        """What each of several different reads gives, as with `each`."""
        return list(self.ledger.store.gather(reads))

    def polls(self, timeout: float | None = None) -> Iterator[None]:
        """Moments at which to look at the store: at once, then less and less often."""
        began = time.monotonic()
        while True:
            yield
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                return
            time.sleep(min(0.005 + waited / 10, 0.2))

    def graphs(self) -> list[GraphRecord]:
        """The graphs that have been published or run, by name."""
        return list(self.ledger.records(keys.GRAPHS, GraphRecord))

    def graph(self, name: str) -> GraphRecord:
        """A graph that has been published or run."""
        record = self.ledger.graph(name).record if is_key_part(name) else None
        if record is None:
            known = (key.removeprefix(keys.GRAPHS) for key, _ in self.ledger.rows(keys.GRAPHS))
            raise NotFound(
                f"graph `{name}` is not published and does not have a graph run{did_you_mean(name, known)}"
            )
        return record

    def blueprint(self, name: str) -> Blueprint:
        """A graph's latest definition."""
        return self.blueprints[self.graph(name).latest.definition]

    def latest_blueprints(self) -> Iterator[Blueprint]:
        """Every graph's latest definition, by name."""
        return self.each(lambda record: self.blueprints[record.latest.definition], self.graphs())

    def latest_run(self, graph: str) -> RunRecord | None:
        """The run of the newest partition; of an unpartitioned graph, the newest run."""
        latest = self.ledger.latest_run(graph)
        # Only a key with a time of day can be tangled, so most graphs' definitions need not be read.
        if latest is None or not latest.partitioned or "T" not in latest.partition:
            return latest
        others = tangle(self.blueprint(graph).grid, latest.partition)
        if not others:
            return latest
        found = self.ledger.runs([keys.run_path(graph, partition) for partition in reversed(others)])
        return next((seen.record for seen in found if seen.record), latest)

    def partition(self, graph: str, text: str) -> str:
        """The key that a user means: one in any spelling, or `latest`."""
        text = key_text(text)
        if is_key_part(text) and is_key_part(graph) and self.ledger.run(keys.run_path(graph, text)).record:
            return text
        if text != "latest":
            return self.blueprint(graph).grid.key(text)
        latest = self.latest_run(self.graph(graph).name)
        if latest is None:
            raise NotFound(f"graph `{graph}` does not have a graph run")
        return latest.partition

    def run(self, graph: str, partition: str) -> RunRecord:
        """A run, or what retention has left of it."""
        self.graph(graph)
        missing = f"graph `{graph}` does not have a run for partition `{partition}`"
        try:
            record = self.ledger.run(keys.run_path(graph, self.partition(graph, partition))).record
        except NotFound:
            raise
        except UserError as error:
            raise NotFound(f"{missing}: {error}") from None
        if record is None:
            raise NotFound(missing)
        return record

    def task(self, run: RunRecord, node: str, member: int | None) -> tuple[str, NodeRecord | None]:
        """What a node or one of its members is called within keys, and its record."""
        blueprint, path = self.blueprints[run.version.definition], keys.run_path(run.graph, run.partition)
        check_node(blueprint, node)
        own = self.ledger.get(keys.task_record(path, node), NodeRecord)
        if member is None:
            return node, own
        record = self.ledger.get(keys.task_record(path, node, member), NodeRecord) if member >= 0 else None
        if record is None and blueprint.graph.by_name[node].each is None:
            raise NotFound(f"`{node}` has no `each`, and so no members")
        total = own.members if own else None
        if record is None and (member < 0 or (total is not None and member >= total)):
            size = "" if total is None else f": it has {total:,}, counted from 0"
            raise NotFound(f"`{node}` does not have a member {member}{size}")
        return keys.task(node, member), record

    def backfill(self, name: str) -> BackfillRecord:
        """A backfill that has been stored."""
        record = self.ledger.backfill(name).record if is_key_part(name) else None
        if record is None:
            raise NotFound(f"backfill `{name}` does not exist: `swale backfills` lists those that do")
        return record


def is_key_part(text: str) -> bool:
    """Whether the text could name a graph, a partition, a node or an id."""
    return 0 < len(text) <= 200 and text.isascii() and text.replace("_", "a").isalnum()


def task_name(node: str, member: int | None) -> str:
    """What a user calls a node, or one of its members."""
    return node if member is None else member_id(node, member)


def check_node(blueprint: Blueprint, name: str) -> None:
    """Refuse a name that is no node of the graph."""
    graph = blueprint.graph
    if name not in graph.by_name:
        raise NotFound(
            f"graph `{graph.name}` does not have a node `{name}`{did_you_mean(name, graph.by_name)}"
        )
