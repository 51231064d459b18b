"""A whole command that runs two shell tasks in turn, on state that an earlier run has set up."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from benchmarks.bench import Bench
from benchmarks.figures import US, Figure
from benchmarks.graphs import workload
from benchmarks.peers.environments import chosen

_NAME = "Two-node command"


def measure(bench: Bench) -> Iterator[Figure]:
    ours, store = workload(bench, "steps", 2), bench.path("store")
    states = {peer: bench.path(peer.key) for peer in chosen(bench)}
    samples = defaultdict(list)
    for turn in range(1 + bench.size(15, 3)):
        samples[US].append(ours.run(bench, store=store, partition=f"turn_{turn}").seconds)
        for peer, state in states.items():
            if turn <= (3 * peer.rounds if peer.rounds > 1 else 1):
                samples[peer.name].append(peer.run(bench, "steps", 2, state).command)
    seconds = {system: median(taken[1:]) for system, taken in samples.items()}
    for system, taken in seconds.items():
        yield Figure(_NAME, taken, "s", system=system, note=f"median of {len(samples[system]) - 1}")
    for peer in states:
        target = 1 if peer.name == "Luigi" else None
        yield Figure(f"{_NAME}, against {peer.name}", seconds[peer.name] / seconds[US], "x", target)
    first = median(ours.run(bench).seconds for _ in range(bench.size(5, 1)))
    yield Figure(f"{_NAME}, creating its store", first, "s")
