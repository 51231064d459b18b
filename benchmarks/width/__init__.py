"""Every command, `Client` call and operator, on a small store and on one with a million attempts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median

from benchmarks import big_store
from benchmarks.bench import Bench
from benchmarks.figures import Figure, number
from benchmarks.width import calls, commands, operators
from benchmarks.width.scene import Scene, Step
from support.http_server import HttpServer

_READ_SECONDS = 0.3


def measure(bench: Bench) -> Iterator[Figure]:
    attempts, rounds = bench.size((1_000_000, 3), (20_000, 1))
    with HttpServer() as server:
        scenes = [
            Scene(bench, big_store.build(bench.path("store"), size), server.url) for size in (1, attempts)
        ]
        timed = set()
        tours = {commands.tour: rounds, calls.tour: rounds, commands.once: 1, operators.tour: 1}
        for tour, times in tours.items():
            for figure in _on_both(tour, scenes, times):
                timed.add(figure.name)
                yield figure
    names = *commands.names(), *calls.names(), *operators.names()
    left = [name for name in names if not any(f"{each} ".startswith(f"{name} ") for each in timed)]
    yield Figure("Commands, calls and operators not timed", len(left), "", at_most=0, note=", ".join(left))


def _on_both(tour: Callable[[Scene], Iterator[Step]], scenes: list[Scene], rounds: int) -> Iterator[Figure]:
    """Each step's time on the store where it is slower."""
    samples = defaultdict(lambda: [[] for _ in scenes])
    for _ in range(rounds):
        for steps in zip(*map(tour, scenes), strict=True):
            for i, step in enumerate(steps):
                samples[step.name, step.reads][i].append(step.seconds * 1000)
    for (name, reads), taken in samples.items():
        medians = list(map(median, taken))
        pairs = zip(medians, scenes, strict=True)
        note = ", ".join(f"{number(ms)} with {scene.store.attempts:,} attempts" for ms, scene in pairs)
        yield Figure(name, max(medians), "ms", at_most=_READ_SECONDS * 1000 if reads else None, note=note)
