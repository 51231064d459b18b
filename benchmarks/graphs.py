"""The workloads as swale's definitions, and timing `swale run` on them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import swale
from benchmarks.bench import Bench, Timing
from benchmarks.figures import verify
from benchmarks.peers.workloads import is_shell, parents
from swale.flow import Status
from swale.store import keys
from swale.store.records import NodeRecord

NAME = "bench"
TRUE = {"operator": "shell", "params.command": "true"}

# Each function counts itself on top of its inputs, so the last output shows that all of them ran.
_FUNCTIONS = """import swale

dag = swale.Dag("bench")


def step(**inputs):
    return 1 + sum(inputs.values())


names = [f"t{{i}}" for i in range({size})]
{nodes}
"""
_NODES = {
    "chain": """for i, name in enumerate(names):
    dag.add_node(name, step, after=names[max(i - 1, 0) : i])""",
    "fan": """dag.add_node("source", step)
for name in names:
    dag.add_node(name, step, after=["source"])
dag.add_node("sink", step, after=names)""",
    "mapped": """dag.add_node("source", lambda: list(range(len(names))))
dag.add_node("members", lambda item: 2, each="source")
dag.add_node("sink", lambda members: 1 + sum(members))""",
}


class Workload(NamedTuple):
    """A definition file, the tasks that a run of it records, and the output that one must have."""

    file: Path
    tasks: int
    result: tuple[str, object] | None = None

    def run(self, bench: Bench, *options: object, store: object = None, partition: str = "none") -> Timing:
        """Time `swale run`, by default on a new store, and check what it did."""
        store = str(store or bench.path("store"))
        timing = bench.swale("run", self.file, "--partition", partition, *options, store=store)
        self.check(store, partition)
        return timing

    def check(self, store: str, partition: str = "none") -> None:
        """That each task is on record as having succeeded at once, with the right result."""
        with swale.Client(store) as client:
            verify("tasks that swale recorded", successes(client, keys.run_path(NAME, partition)), self.tasks)
            if self.result is not None:
                node, output = self.result
                verify(f"the output of `{node}`", client.output(NAME, partition, node), output)


def successes(client: swale.Client, path: str) -> int:
    """How many nodes and members of a run, or of all a graph's runs, succeeded at their first attempt."""
    return sum(
        record.state is Status.SUCCEEDED and record.last.serial == 1
        for prefix in (keys.nodes(path), keys.members(path))
        for record in client.connection.ledger.records(prefix, NodeRecord)
    )


def toml(nodes: Mapping[str, Mapping[str, object]], name: str = NAME, **settings: object) -> str:
    """A definition, from the keys of each node and of the graph."""

    def table(header: str, values: Mapping[str, object]) -> str:
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in values.items() if value != [])
        return f"{header}\n{''.join(lines)}"

    tables = (table("[[node]]", {"name": node, **values}) for node, values in nodes.items())
    return table("[graph]", {"name": name, **settings}) + "".join(tables)


def from_nodes(bench: Bench, nodes: Mapping[str, Mapping[str, object]]) -> Workload:
    """A TOML file of those nodes."""
    return Workload(bench.file("graph.toml", toml(nodes)), len(nodes))


def workload(bench: Bench, kind: str, size: int) -> Workload:
    """One of the peers' workloads, or `mapped`: a fan-out whose middle is one mapped node."""
    if is_shell(kind):
        return from_nodes(bench, {name: {**TRUE, "after": up} for name, up in parents(kind, size).items()})
    file = bench.file("pipeline.py", _FUNCTIONS.format(size=size, nodes=_NODES[kind]))
    if kind == "chain":
        return Workload(file, size, (f"t{size - 1}", size))
    return Workload(file, size + (3 if kind == "mapped" else 2), ("sink", 2 * size + 1))
