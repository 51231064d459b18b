"""Reading a store's records."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec

from swale.definition.graph import Graph
from swale.errors import StoreError
from swale.store import keys
from swale.store.interface import Batch, Store
from swale.store.orders import BackfillRecord, ScheduleRecord
from swale.store.records import AttemptRecord, EngineRecord, GraphRecord, NodeRecord, Output, RunRecord

_PAGE = 2000


class Damaged(StoreError):
    """A record is missing, or is not what swale wrote."""

    def __init__(self, key: str, raw: bytes | None, detail: str) -> None:
        super().__init__(f"the store's record `{key}` is damaged: {detail}")
        self.key = key
        self.raw = raw


class Seen[T](NamedTuple):
    """A record, or its absence, as it was read."""

    record: T | None
    checks: dict[str, bytes | None]

    def expect(self, batch: Batch) -> T | None:
        """Make the batch fail if the record has changed since, and give the record."""
        batch.checks.update(self.checks)
        return self.record


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def decode[T](key: str, raw: bytes, kind: type[T]) -> T:
    """The record that a value holds."""
    try:
        record: T = _decoder(kind).decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(key, raw, str(error)) from None
    return record


class Ledger:
    """Typed reads."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def see[T](self, key: str, kind: type[T]) -> Seen[T]:
        """One record, for a commit that depends on it."""
        return self.see_many([key], kind)[0]

    def see_many[T](self, wanted: Sequence[str], kind: type[T]) -> list[Seen[T]]:
        """Several records in one read."""
        return [
            Seen(None if raw is None else decode(key, raw, kind), {key: raw})
            for key, raw in zip(wanted, self.store.get_many(wanted), strict=True)
        ]

    def get[T](self, key: str, kind: type[T]) -> T | None:
        """One record."""
        return self.see(key, kind).record

    def get_many[T](self, wanted: Sequence[str], kind: type[T]) -> list[T]:
        """Those of the records that exist."""
        return [seen.record for seen in self.see_many(wanted, kind) if seen.record is not None]

    def rows(
        self, prefix: str, *, start: str | None = None, reverse: bool = False, page: int = _PAGE
    ) -> Iterator[tuple[str, bytes]]:
        """Keys and values, read a page at a time."""
        rows = self.store.scan(prefix, start=start, reverse=reverse, limit=page)
        yield from rows
        while len(rows) >= page:
            last = rows[-1][0]
            rows = self.store.scan(prefix, start=last, reverse=reverse, limit=page + 1)
            rows = [row for row in rows if row[0] != last]
            yield from rows

    def records[T](
        self,
        prefix: str,
        kind: type[T],
        *,
        start: str | None = None,
        reverse: bool = False,
        page: int = _PAGE,
    ) -> Iterator[T]:
        """The records under a prefix, in key order."""
        for key, raw in self.rows(prefix, start=start, reverse=reverse, page=page):
            yield decode(key, raw, kind)

    def by_suffix[T](self, prefix: str, kind: type[T]) -> dict[str, T]:
        """The records under a prefix, by the rest of their keys."""
        skip = len(prefix)
        return {key[skip:]: decode(key, raw, kind) for key, raw in self.rows(prefix, page=20_000)}

    def counters(self, prefix: str) -> dict[str, int]:
        """The counters under a prefix, by the rest of their keys."""
        return self.by_suffix(prefix, int)

    def graph(self, name: str) -> Seen[GraphRecord]:
        """A graph's record."""
        return self.see(keys.graph(name), GraphRecord)

    def runs(self, paths: Sequence[str]) -> list[Seen[RunRecord]]:
        """Each run, or what retention has left of it."""
        found = self.see_many(
            [key(path) for path in paths for key in (keys.run, keys.expired_run)], RunRecord
        )
        return [
            Seen(kept.record or expired.record, kept.checks | expired.checks)
            for kept, expired in zip(found[::2], found[1::2], strict=True)
        ]

    def run(self, path: str) -> Seen[RunRecord]:
        """A run, or what retention has left of it."""
        return self.runs([path])[0]

    def indexed_runs(self, entries: Iterable[tuple[str, bytes]]) -> list[Seen[RunRecord]]:
        """The runs that entries of an index point to."""
        return self.runs([path.decode() for _, path in entries])

    def latest_run(self, graph: str) -> RunRecord | None:
        """The run of the newest partition; of an unpartitioned graph, the newest run."""
        newest = self.store.scan(keys.runs_by_time(graph), reverse=True, limit=1)
        found = [seen.record for seen in self.indexed_runs(newest) if seen.record]
        by_key = [
            run
            for prefix in (keys.runs(graph), keys.expired_runs(graph))
            for key, raw in self.store.scan(prefix, start=prefix + keys.PAST_DATES, reverse=True, limit=1)
            if (run := decode(key, raw, RunRecord)).partitioned
        ]
        if by_key:
            found.append(max(by_key, key=lambda run: keys.run_path(graph, run.partition)))
        return max(found, key=lambda run: run.requested, default=None)

    def output_keys(self, path: str) -> Iterator[str]:
        """The keys of a run's outputs that are stored apart. A scan brings the values, so it takes few."""
        return (key for key, _ in self.rows(keys.output(path) + "/", page=4))

    def nodes(self, path: str) -> dict[str, NodeRecord]:
        """A run's node records, by name."""
        return self.by_suffix(keys.nodes(path), NodeRecord)

    def members(self, path: str, node: str) -> dict[int, NodeRecord]:
        """A mapped node's member records, by index."""
        return {int(index): m for index, m in self.by_suffix(keys.members(path, node), NodeRecord).items()}

    def history(self, path: str, task: str) -> list[AttemptRecord]:
        """The attempts before the latest, oldest first."""
        return list(self.records(f"{keys.histories(path)}{task}/", AttemptRecord))

    def output(self, attempt: str, output: Output, *, masked: bool = False) -> bytes:
        """An attempt's output as JSON; with `masked`, as readers are shown it."""
        masked = masked and output.masked
        if output.text is not None and not masked:
            return output.text.encode()
        key = keys.output(attempt, masked=masked)
        raw = self.store.get(key)
        if raw is None:
            raise Damaged(key, None, "it is missing")
        return raw

    def engines(self) -> list[EngineRecord]:
        """The engines that are registered and alive."""
        registered = list(self.records(keys.ENGINES, EngineRecord))
        alive = self.store.alive([engine.id for engine in registered]) if registered else set()
        return [engine for engine in registered if engine.id in alive]

    def daemons(self) -> list[EngineRecord]:
        """The live engines that are daemons."""
        return [engine for engine in self.engines() if engine.kind == "daemon"]

    def alive(self) -> set[str]:
        """The ids of the live engines."""
        return {engine.id for engine in self.engines()}

    def is_alive(self, engine: str | None) -> bool:
        """Whether an owner is alive."""
        return engine is not None and bool(self.store.alive([engine]))

    def engine(self, engine: str | None) -> EngineRecord | None:
        """An owner's registration, if it still stands."""
        return None if engine is None else self.get(keys.ENGINES + engine, EngineRecord)

    def schedule(self, schedule: str) -> Seen[ScheduleRecord]:
        """A schedule's record."""
        return self.see(keys.SCHEDULES + schedule, ScheduleRecord)

    def backfill(self, backfill: str) -> Seen[BackfillRecord]:
        """A backfill's record."""
        return self.see(keys.BACKFILLS + backfill, BackfillRecord)

    def definition(self, digest: str) -> Graph:
        """A stored definition."""
        key = keys.definition(digest)
        raw = self.store.get(key)
        if raw is None:
            raise Damaged(key, None, "it is missing; publish or run its file again")
        data = raw[64:]
        if hashlib.sha256(data).hexdigest().encode() != raw[:64]:
            raise Damaged(key, raw, "it does not match its checksum; publish or run its file again")
        graph = decode(key, data, Graph)
        if graph.hash != digest:
            raise Damaged(key, raw, "it holds another definition; publish or run its file again")
        return graph
