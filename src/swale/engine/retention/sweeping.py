"""Removing what an expired run no longer keeps: first records, a slice at a time, and then blobs.

A note under `SWEEPS` stands until all is done, so any daemon can go on after a crash. Whoever opens the
run again may do so between any two slices:

- Each slice checks the run's record and changes it, so a slice and a claim that saw the same state cannot
  both land.
- What points goes before what is pointed to: attempts before outputs, and outputs before tables.
- No attempt's name is used twice, since the run remembers the highest serial that it has lost. So a blob
  that was listed while the run was expired is never one of a later attempt, however late it is deleted.
"""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain, islice

from msgspec.structs import replace

from swale.engine.retention.background import Background, Steps
from swale.engine.retention.results import is_kept_output, is_outdated, kept_tables
from swale.engine.turn import Change
from swale.operators import tables
from swale.store import keys
from swale.store.ledger import Damaged, Seen, decode
from swale.store.records import NodeRecord, RunRecord
from swale.store.writing import put_run

SLICE = 1000
"""How many records one change removes."""

_RUNS_AT_ONCE = 32
_BLOBS_PER_STEP = 64


class Sweeper(Background):
    """Sweeps several runs side by side, so that small ones share their commits."""

    period = 600.0

    def steps(self) -> Steps:
        notes = self.world.ledger.rows(keys.SWEEPS, page=_RUNS_AT_ONCE)
        sweeps: deque[Generator[Change]] = deque()
        while True:
            sweeps.extend(self._sweep(*note) for note in islice(notes, _RUNS_AT_ONCE - len(sweeps)))
            if not sweeps:
                return
            changes, size = [], 0
            for _ in range(len(sweeps)):
                sweep = sweeps.popleft()
                with self.tolerating_faults():
                    if (change := next(sweep, None)) is not None:
                        # Another daemon or a rerun has come first. The note stays for a later pass.
                        change.undo.append(sweep.close)
                        changes.append(change)
                        sweeps.append(sweep)
                        size += len(change.writes)
                if size >= SLICE:
                    break
            yield changes

    def _sweep(self, note: str, token: bytes) -> Generator[Change]:
        path = note.removeprefix(keys.SWEEPS)
        seen = self.world.ledger.run(path)
        if seen.record is None or seen.record.expired:
            seen = yield from self._remove_records(path, seen)
        blobs = self._unwanted_blobs(path, seen)
        if blobs is None:
            return
        for done, name in enumerate(blobs, 1):
            self.world.store.blobs.delete(name)
            if done % _BLOBS_PER_STEP == 0:
                yield Change()
        yield Change({note: token}, {note: None})

    def _remove_records(self, path: str, seen: Seen[RunRecord]) -> Generator[Change, None, Seen[RunRecord]]:
        run = seen.record
        whole = run is None or is_outdated(self.world, run, self.retention)
        unwanted = self._unwanted_records(path, run, whole)
        while True:
            found = list(islice(unwanted, SLICE))
            last = len(found) < SLICE
            if not found and not (whole and run):
                return seen
            change, after = Change(dict(seen.checks), {key: None for key, _ in found}), None
            if run is not None and not (whole and last):
                forgotten = max(run.forgotten, *(serial for _, serial in found))
                after = replace(
                    run, trimmed=run.trimmed + 1, forgotten=forgotten, partial=run.partial or whole
                )
            put_run(change, run, after)
            yield change
            run = after
            seen = Seen(run, {key: change.writes.get(key, raw) for key, raw in seen.checks.items()})
            if last:
                return seen

    def _unwanted_records(self, path: str, run: RunRecord | None, whole: bool) -> Iterator[tuple[str, int]]:
        """Each key, with the serial that is forgotten when it goes."""
        ledger = self.world.ledger
        for key, _ in ledger.rows(keys.histories(path)):
            yield key, 0
        for key, raw in chain(
            ledger.rows(keys.members(path)), self._leaves_first(path, run) if whole else ()
        ):
            last = decode(key, raw, NodeRecord).last
            yield key, 0 if last is None else last.serial
        for key in ledger.output_keys(path):
            if run is None or whole or not is_kept_output(ledger, run, key):
                yield key, 0

    def _leaves_first(self, path: str, run: RunRecord | None) -> Iterator[tuple[str, bytes]]:
        """At each point, what is left is a run that has got part of the way."""
        world = self.world
        rows = dict(world.ledger.rows(keys.nodes(path)))
        if run is not None and len(rows) > 1:
            with suppress(Damaged):
                for node in reversed(
                    list(world.blueprints[run.version.definition].tasks.topological_order())
                ):
                    if (key := keys.task_record(path, node)) in rows:
                        yield key, rows.pop(key)
        yield from rows.items()

    def _unwanted_blobs(self, path: str, swept: Seen[RunRecord]) -> list[str] | None:
        """They are listed before the run is read. None if its records have to be swept again first."""
        ledger, blobs = self.world.ledger, self.world.store.blobs
        logs = dict.fromkeys(name.rpartition("/")[0] for name in blobs.sizes(f"logs/{path}"))
        listed = blobs.sizes(f"{tables.FOLDER}/{path}")
        kept = (
            kept_tables(ledger, swept.record) if listed and swept.record and swept.record.expired else set()
        )
        run, checks = ledger.run(path)
        if run is None or run.expired:
            return (
                [name for name in chain(logs, listed) if name not in kept] if checks == swept.checks else None
            )
        return [name for name in chain(logs, listed) if f"/{run.id}." not in name]
