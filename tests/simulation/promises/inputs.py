"""Which partitions a node needs of other runs, and that a graph is started when they have arrived."""

from datetime import UTC, datetime

from simulation.graphs import FIRST_MINUTE, partition_key
from simulation.promises.records import minute_of
from swale.periods.keys import sort_key

FIRST = minute_of(partition_key(FIRST_MINUTE))


def path_at(graph, instant):
    return f"{graph}/{sort_key(f'{datetime.fromtimestamp(instant, UTC):%Y%m%dT%H%M}')}"


def needed_paths(records, run, entry):
    """Oldest first. None unless both graphs are partitioned."""
    return _needed(records, records.graph_of(run), run.partition, entry)


def _needed(records, graph, partition, entry):
    known = records["graph"].get(entry.graph)
    producer = graph if entry.graph == graph.name else known and records.graphs[known.latest.definition]
    if producer is None or "none" in (graph.partition, producer.partition):
        return None
    own, other = (60 * int(each.partition[0]) for each in (graph, producer))
    start, end = (minute_of(partition) + own * offset for offset in (entry.first, entry.last + 1))
    return [path_at(entry.graph, at) for at in range(start - start % other, end, other) if at >= FIRST]


def is_there(records, path, asset):
    run = records.run(path)
    graph = run and records.graph_of(run)
    if run is None or asset not in graph.producers:
        return False
    checks = [records.state(path, node.name) for node in graph.nodes if node.checks == asset]
    state = records.state(path, asset)
    return state == "skipped" or (state == "succeeded" and set(checks) <= {"succeeded", "skipped"})


class Arrivals:
    def __init__(self, oracle):
        self._records, self._seen = oracle.records, oracle.seen
        self._published = 0
        """The commit that made the consumer what it is."""
        self._arrived = set()
        self._there = set()

    def committed(self, commit):
        records = self._records
        old, new = commit["graph"].get("down", (None, None))
        if new is not None and (old and old.published) != new.published:
            self._published = records.commits
            self._arrived.clear()
        for path in {path for path, *_ in commit.tasks() if path.startswith("up/")} | commit["run"].keys():
            if not is_there(records, path, "a"):
                self._there.discard(path)
            elif path not in self._there:
                self._there.add(path)
                if commit.process and commit.process.planned_after >= self._published:
                    self._arrived.add(path)
        for old, new in commit["run"].values():
            self._seen["runs started by inputs"] += old is None and new.origin == "inputs"

    def at_rest(self):
        records = self._records
        known = records["graph"].get("down")
        graph = known and known.published and records.graphs[known.published.definition]
        if graph is None or graph.schedule or graph.partition == "none":
            return
        entries = [entry for node in graph.nodes for entry in node.inputs if entry.graph == "up"]
        for minute in range(FIRST_MINUTE, FIRST_MINUTE + 16, int(graph.partition[0])):
            partition = partition_key(minute)
            paths = {path for entry in entries for path in _needed(records, graph, partition, entry) or ()}
            if paths <= self._there and paths & self._arrived:
                assert records.run(f"down/{sort_key(partition)}"), (
                    f"down/{partition} has its inputs, and no run"
                )
