"""Removing stored definitions that nothing refers to.

A search for references is not of one moment, so one search is not trusted. A definition goes only if two
of them, the retention apart, found none, and nothing stored it again in between: whatever brings a
definition into use either stores it, which raises its counter, or copies a reference that exists.
"""

from collections.abc import Iterator
from itertools import chain

from swale.engine.retention.background import Background, Steps, in_turns
from swale.engine.turn import Change
from swale.engine.world import World
from swale.store import keys
from swale.store.orders import BackfillRecord
from swale.store.records import RunRecord
from swale.store.writing import encode


class Definitions(Background):
    """It may read all the runs of a graph, so it comes daily, and not at once when a daemon starts."""

    def __init__(self, world: World, retention: float) -> None:
        super().__init__(world, retention)
        self.period = min(max(retention, 3600.0), 86400.0)
        self.retention = max(retention, self.period)
        self.due = world.turn.monotonic + 600.0

    def steps(self) -> Steps:
        return in_turns(self._changes())

    def _changes(self) -> Iterator[Change]:
        ledger, now = self.world.ledger, self.world.clock.now()
        # A foreground command stores its definition when it begins, and may first use it at any time.
        begun = min((each.started for each in ledger.engines() if each.kind != "daemon"), default=now)
        of_backfills = {each.version.definition for each in ledger.records(keys.BACKFILLS, BackfillRecord)}
        for graph in self.folders(keys.STORINGS):
            with self.tolerating_faults():
                storings = ledger.counters(keys.storings(graph, ""))
                unused = self._unused(graph, storings.keys() - of_backfills)
                notes = [keys.UNWANTED + keys.definition(digest) for digest in storings]
                seen_notes = ledger.see_many(notes, tuple[float, int])
                for (digest, stored), note, seen in zip(storings.items(), notes, seen_notes, strict=True):
                    counter = keys.storings(graph, digest)
                    change = Change({counter: encode(stored)})
                    noted = seen.expect(change)
                    if digest not in unused:
                        change.writes = {note: None} if noted else {}
                    elif noted is None or noted[1] != stored:
                        change.writes = {note: encode((now, stored))}
                    elif noted[0] + self.retention <= now and noted[0] < begun:
                        change.writes = dict.fromkeys([note, counter, keys.definition(digest)])
                    if change.writes:
                        yield change

    def _unused(self, graph: str, digests: set[str]) -> set[str]:
        ledger = self.world.ledger
        record = ledger.graph(graph).record
        known = () if record is None else (record.latest, record.published, record.adopted)
        runs = chain(
            ledger.records(keys.expired_runs(graph), RunRecord), ledger.records(keys.runs(graph), RunRecord)
        )
        for version in chain(filter(None, known), (run.version for run in runs)):
            digests.discard(version.definition)
            if not digests:
                break
        return digests
