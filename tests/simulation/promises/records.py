"""What the store must hold, worked out from the commits that landed."""

from collections import defaultdict
from datetime import UTC, datetime

import msgspec

from swale.store.alerts import Letter
from swale.store.orders import Answer, BackfillRecord, MissRecord, Request, ScheduleRecord
from swale.store.records import AttemptRecord, EngineRecord, GraphRecord, NodeRecord, RunRecord

_KINDS = {
    "answer": Answer,
    "backfill": BackfillRecord,
    "engine": EngineRecord,
    "graph": GraphRecord,
    "history": AttemptRecord,
    "member": NodeRecord,
    "miss": MissRecord,
    "node": NodeRecord,
    "outbox": Letter,
    "remains": RunRecord,
    "request": Request,
    "run": RunRecord,
    "schedule": ScheduleRecord,
}
_DECODERS = {family: msgspec.json.Decoder(kind).decode for family, kind in _KINDS.items()}
HANDLERS = ("all_done", "one_failed")


class Commit:
    """`commit[family]` holds the old and the new value of each key that it wrote, by the rest of the key."""

    def __init__(self, process):
        self.process = process
        self.engine = process and process.id
        self.changes = {}

    def __getitem__(self, family):
        return self.changes.get(family, {})

    def tasks(self):
        """The run's path, the task's name, and the old and new record of each node and member."""
        for family in "node", "member":
            for key, (old, new) in self[family].items():
                yield *key.rsplit("/", 1), old, new


class Records:
    """`records[family]` holds the values under the first part of a key, by the rest of it."""

    def __init__(self):
        self.raw = {}
        self.graphs = {}
        """Every definition there has been, by its hash."""
        self.commits = 0
        self._families = defaultdict(dict)

    def __getitem__(self, family):
        return self._families[family]

    def apply(self, batch, process):
        self.commits += 1
        commit = Commit(process)
        sums = {key: b"%d" % (int(self.raw.get(key, 0)) + amount) for key, amount in batch.counts.items()}
        for key, raw in (batch.writes | sums).items():
            if raw is None and key not in self.raw:
                continue
            family, _, rest = key.partition("/")
            values = self._families[family]
            old = values.get(rest)
            if raw is None:
                del self.raw[key], values[rest]
            else:
                self.raw[key], values[rest] = raw, _DECODERS.get(family, bytes)(raw)
            commit.changes.setdefault(family, {})[rest] = old, values.get(rest)
        return commit

    def run(self, path):
        return self["run"].get(path) or self["remains"].get(path)

    def run_before(self, commit, path):
        before = (commit[family].get(path, (self[family].get(path),))[0] for family in ("run", "remains"))
        return next(filter(None, before), None)

    def runs(self):
        return [*self["run"].values(), *self["remains"].values()]

    def interrupted_runs(self):
        return [run for run in self["run"].values() if not (run.settled or run.owner or run.for_daemon)]

    def graph_of(self, run):
        return self.graphs[run.version.definition]

    def task(self, path, name):
        return self["member" if "." in name else "node"].get(f"{path}/{name}")

    def state(self, path, name):
        record = self.task(path, name)
        return record.state if record else "waiting"

    def output(self, path, name):
        """Of a task that stands as succeeded."""
        last = self.task(path, name).last
        if last.output.text is not None:
            return last.output.text.encode()
        return self["output"][f"{path}/{name}/{self.run(path).id}.{last.serial}"]


def made_from(graph, names):
    """These nodes, and all below them as far as the next handler. Each node follows its upstreams."""
    scope = set(names)
    for node in graph.nodes:
        if node.trigger_rule not in HANDLERS and scope.intersection(node.upstreams + node.guards):
            scope.add(node.name)
    return scope


def minute_of(partition):
    """The Unix time at which a partition of whole minutes begins."""
    return int(datetime.strptime(partition, "%Y%m%dT%H%M").replace(tzinfo=UTC).timestamp())
