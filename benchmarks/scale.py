"""Whether a task costs the same in a very large graph, and the memory that the graph takes."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import swale
from benchmarks.bench import Bench, stopwatch
from benchmarks.figures import Figure, beyond, verify
from benchmarks.graphs import TRUE, from_nodes, workload
from benchmarks.peers.workloads import parents

# Functions that do next to nothing, since starting a command would hide what the engine itself costs.
_SHAPES = {"chain": "Chain", "fan": "Fan-out and fan-in"}


def measure(bench: Bench) -> Iterator[Figure]:
    small, large = bench.size((5000, 100_000), (1000, 5000))
    for kind, label in _SHAPES.items():
        one, few, many = (workload(bench, kind, size) for size in (1, small, large))
        baseline = median(one.run(bench).seconds for _ in range(3))
        before, timing, after = few.run(bench), many.run(bench), few.run(bench)
        usual = beyond((before.seconds + after.seconds) / 2, baseline) / small
        cost = beyond(timing.seconds, baseline) / large
        yield Figure(f"{label} of {small:,}, one task", usual * 1e6, "us")
        yield Figure(f"{label} of {large:,}, one task", cost * 1e6, "us")
        yield Figure(f"{label} of {large:,}, against {small:,}", cost / usual, "x", at_most=1.5)
        yield Figure(f"{label} of {large:,}, peak memory", timing.megabytes, "MB", at_most=500)

        few, many = _load(bench, kind, small), _load(bench, kind, large)
        yield Figure(f"{label} of {large:,}, loading it as TOML", many, "s")
        ratio = many / large / (few / small)
        yield Figure(f"{label}, that for a node, against {small:,}", ratio, "x", at_most=1.5)


def _load(bench: Bench, kind: str, size: int) -> float:
    nodes = {name: {**TRUE, "after": upstreams} for name, upstreams in parents(kind, size).items()}
    load = partial(swale.load_path, from_nodes(bench, nodes).file)
    verify("nodes that were loaded", len(load().nodes), len(nodes))
    return stopwatch(load)
