"""Running one workload on swale and on peers, turn by turn, so that all meet the same machine."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from benchmarks.bench import Bench
from benchmarks.figures import US, Figure, beyond
from benchmarks.graphs import workload
from benchmarks.peers.environments import Peer


class Comparison:
    """The median seconds that each system takes for one task.

    Swale's are of its whole command, less those of the same command on one task, so loading the definition
    and printing count. A peer's leave out its start, its imports and the building of its graph.
    """

    def __init__(
        self,
        bench: Bench,
        kind: str,
        size: int,
        rounds: int,
        peers: Sequence[Peer],
        new_store: Callable[[], str | None] = lambda: None,
    ) -> None:
        large, small = workload(bench, kind, size), workload(bench, kind, 1)
        sizes = {peer.name: bench.size(peer.size, max(peer.size // 10, 20)) for peer in peers}
        samples: dict[str, list[float]] = defaultdict(list)
        baselines = []
        for turn in range(rounds):
            baselines.append(small.run(bench, store=new_store()).seconds)
            samples[US].append(large.run(bench, store=new_store()).seconds)
            for peer in peers:
                if turn < peer.rounds:
                    samples[peer.name].append(peer.run(bench, kind, sizes[peer.name], new_store()).tasks)
        self.seconds = {US: beyond(median(samples[US]), median(baselines)) / (size - 1)}
        self.seconds |= {name: median(samples[name]) / sizes[name] for name in sizes}
        sizes[US] = size
        self._notes = {name: f"{sizes[name]:,} tasks, median of {len(samples[name])}" for name in sizes}

    def rates(self, name: str) -> Iterator[Figure]:
        """Each system's tasks a second."""
        for system, seconds in self.seconds.items():
            yield Figure(name, 1 / seconds, "tasks/s", system=system, note=self._notes[system])

    def ratios(self, name: str, targets: dict[str, float]) -> Iterator[Figure]:
        """How many times as fast as each peer swale is, with the targets by peer."""
        for system, seconds in self.seconds.items():
            if system != US:
                yield Figure(
                    f"{name}, against {system}", seconds / self.seconds[US], "x", targets.get(system)
                )
