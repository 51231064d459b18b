"""Inputs from other runs: which partitions a node needs, and whether they are there."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import batched, islice

import msgspec

from swale.definition.graph import Graph, Input, Node
from swale.engine.blueprints import Blueprint, Blueprints
from swale.engine.run import run_interval, run_params
from swale.engine.staleness import digest, stale_nodes, version
from swale.errors import did_you_mean
from swale.flow.status import SKIPPED, SUCCEEDED, WAITING
from swale.store import keys
from swale.store.ledger import Ledger, Seen
from swale.store.records import NodeRecord, Output, RunRecord

_CHUNK = 64
_NAMED = 31


class Piece(msgspec.Struct, frozen=True):
    """One partition of an input."""

    partition: str
    problem: str | None = None
    """Why it is not there."""
    version: str = ""
    node: str = ""
    output: tuple[str, Output] | None = None
    """The attempt that made it, and what it made. None if it was skipped."""
    watch: dict[str, bytes | None] = {}
    """The records that the verdict was read from. Empty if there is no telling when it will change."""


class Arrived(msgspec.Struct, frozen=True):
    """An input, all of whose partitions are there."""

    pieces: Sequence[Piece]
    many: bool

    @property
    def version(self) -> str:
        """It changes when that of any partition does."""
        return digest(f"{piece.partition} {piece.version}" for piece in self.pieces)

    @property
    def size(self) -> int:
        """Of its JSON, nearly."""
        return sum(piece.output[1].size for piece in self.pieces if piece.output)

    def read(self, ledger: Ledger) -> bytes:
        """As JSON: a list, oldest first, where it can cover several partitions."""
        values = [ledger.output(*piece.output) if piece.output else b"null" for piece in self.pieces]
        if self.many:
            return b"[" + b",".join(values) + b"]"
        return values[0] if values else b"null"


class Inputs:
    """Looks up inputs in the store. `pending` gives the keys of a run that are about to be written."""

    def __init__(
        self,
        ledger: Ledger,
        blueprints: Blueprints,
        pending: Callable[[str], Container[str]] = lambda path: (),
    ) -> None:
        self._ledger = ledger
        self._blueprints = blueprints
        self._pending = pending

    def gather(self, run: RunRecord, blueprint: Blueprint, entry: Input) -> Arrived | Piece:
        """The input, or the first of its partitions that is not there."""
        many, pieces = self._look_up(run, blueprint, entry)
        there = []
        for piece in pieces:
            if piece.problem is not None:
                return piece
            there.append(piece)
        return Arrived(there, many)

    def stale(
        self,
        run: RunRecord,
        blueprint: Blueprint,
        records: Mapping[str, NodeRecord],
        lags: Callable[[Input, Piece], bool] | None = None,
    ) -> dict[str, str]:
        """A run's stale nodes, each with the reason. `lags` says whether an input is itself stale."""

        def outside(node: Node, seen: Mapping[str, str]) -> str | None:
            for entry in node.inputs:
                found = self.gather(run, blueprint, entry)
                if isinstance(found, Piece) or found.version != seen.get(entry.key):
                    return f"`{entry.key}` has another result now"
                if lags and (piece := next((each for each in found.pieces if lags(entry, each)), None)):
                    return f"`{entry.key}` is stale in {piece.partition}"
            return None

        return stale_nodes(blueprint, run_params(run, blueprint), records, outside)

    def explain(self, run: RunRecord, blueprint: Blueprint, entry: Input) -> tuple[str | None, list[str]]:
        """What is missing of an input, in words and as `graph/partition`s; of many, the first are named."""
        missing = (piece for piece in self._look_up(run, blueprint, entry)[1] if piece.problem)
        named = list(islice(missing, _NAMED))
        if not named:
            return None, []
        text = describe_missing(entry, named, sum(1 for _ in missing))
        return text, [f"{entry.graph}/{piece.partition}" for piece in named]

    def _look_up(self, run: RunRecord, blueprint: Blueprint, entry: Input) -> tuple[bool, Iterator[Piece]]:
        """Whether the input is read as a list, and its partitions, oldest first, read on demand."""
        producer = blueprint if entry.graph == run.graph else self.producer(entry.graph)
        if producer is None:
            problem = f"graph `{entry.graph}` has never been published or run on this store"
            return False, iter([Piece("", problem, watch={keys.graph(entry.graph): None})])
        grid, interval = blueprint.grid, run_interval(run, blueprint)
        if not producer.grid.partitioned or interval is None:
            return False, iter([self._latest(entry)])
        if grid.partitioned:
            interval = grid.span(run.partition, entry.first, entry.last)
        many = entry.first != entry.last or not (grid.partitioned and grid.fits_within(producer.grid))
        return many, self._pieces(entry, filter(producer.grid.exists, producer.grid.covering(interval)))

    def producer(self, graph: str) -> Blueprint | None:
        """The definition that another graph is known by."""
        record = self._ledger.graph(graph).record
        return None if record is None else self._blueprints[record.latest.definition]

    def _latest(self, entry: Input) -> Piece:
        latest = self._ledger.latest_run(entry.graph)
        if latest is None:
            return Piece("", f"graph `{entry.graph}` has no run yet")
        return msgspec.structs.replace(next(self._pieces(entry, iter([latest.partition]))), watch={})

    def _pieces(self, entry: Input, partitions: Iterator[str]) -> Iterator[Piece]:
        for chunk in batched(partitions, _CHUNK, strict=False):
            paths = [keys.run_path(entry.graph, partition) for partition in chunk]
            runs = self._ledger.runs(paths)
            makers = [self._makers(seen.record, entry.asset) for seen in runs]
            wanted = [
                keys.task_record(p, name) for p, names in zip(paths, makers, strict=True) for name in names
            ]
            found = iter(self._ledger.see_many(wanted, NodeRecord))
            for partition, path, seen, names in zip(chunk, paths, runs, makers, strict=True):
                records = dict(zip(names, found, strict=False))
                pending = self._pending(path)
                if any(key in pending for node in records.values() for key in node.checks):
                    # Nothing is watched, since the write may be lost with its claim.
                    yield Piece(partition, "is being made")
                else:
                    yield self._piece(entry, partition, seen, records)

    def _makers(self, run: RunRecord | None, asset: str) -> list[str]:
        """The node that makes the asset in the run's own definition, then those that check it."""
        if run is None:
            return []
        blueprint = self._blueprints[run.version.definition]
        node = blueprint.graph.producers.get(asset)
        return [] if node is None else [node.name, *blueprint.checks.get(asset, ())]

    def _piece(
        self, entry: Input, partition: str, seen: Seen[RunRecord], records: dict[str, Seen[NodeRecord]]
    ) -> Piece:
        run = seen.record
        if run is None:
            return Piece(partition, "has no run", watch=seen.checks)
        if not records:
            hint = did_you_mean(entry.asset, self._blueprints[run.version.definition].graph.producers)
            return Piece(partition, f"was run from a definition without that asset{hint}", watch=seen.checks)
        maker, *_ = records
        made = records[maker].record
        if made is not None and made.state is SKIPPED:
            return Piece(partition, version="skipped", node=maker)
        for name, node in records.items():
            state = WAITING if node.record is None else node.record.state
            if state not in (SUCCEEDED, SKIPPED):
                verb = f"is {state}" if state is not WAITING else "is not built"
                problem = (
                    verb if name == maker else f"has a check `{name}` that {verb.replace('built', 'run')}"
                )
                return Piece(partition, problem, watch=seen.checks | node.checks)
        assert made is not None and made.last is not None and made.last.output is not None
        attempt = keys.attempt(keys.run_path(run.graph, partition), run.id, maker, made.last.serial)
        return Piece(partition, None, version(made) or "", maker, (attempt, made.last.output))


def foreign_inputs(graph: Graph) -> list[Input]:
    """The inputs that other graphs make."""
    return list(
        dict.fromkeys(entry for node in graph.nodes for entry in node.inputs if entry.graph != graph.name)
    )


def describe_missing(entry: Input, pieces: Sequence[Piece], more: int = 0) -> str:
    """Names the partitions of an input that are not there, and why."""
    listed = ", ".join(f"{piece.partition} {piece.problem}".strip() for piece in pieces)
    return f"it waits for `{entry.key}`: {listed}" + (f", and {more} more" if more else "")
