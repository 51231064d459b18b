"""`Dag.execute`, which runs a graph in this process with no store."""

from collections.abc import Callable, Iterator
from statistics import median

import swale
from benchmarks.bench import Bench, stopwatch
from benchmarks.figures import Figure, verify
from benchmarks.peers.workloads import parents


async def _async_step() -> int:
    return 1


def _plain_step() -> int:
    return 1


def measure(bench: Bench) -> Iterator[Figure]:
    size, rounds = bench.size((20_000, 3), (2000, 1))
    for kind, step, target in ("async", _async_step, 20_000), ("plain", _plain_step, None):
        for shape, label in ("chain", "chain"), ("fan", "fan-out"):
            seconds = median(_execute(parents(shape, size), step) for _ in range(rounds))
            note = f"{size:,} nodes, checking the graph included"
            yield Figure(
                f"Dag.execute, {label} of {kind} functions", size / seconds, "nodes/s", target, note=note
            )


def _execute(graph: dict[str, list[str]], step: Callable[[], object]) -> float:
    dag, results = swale.Dag("bench"), []
    for name, upstreams in graph.items():
        dag.add_node(name, step, after=upstreams)
    seconds = stopwatch(lambda: results.append(dag.execute()))
    verify("nodes that gave their output", sum(results[0].outputs.values()), len(graph))
    return seconds
