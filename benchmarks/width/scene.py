"""A store with what the steps need beside its history."""

import itertools
from pathlib import Path
from typing import NamedTuple

import swale
from benchmarks.bench import Bench
from benchmarks.big_store import BigStore
from benchmarks.graphs import TRUE, toml


class Step(NamedTuple):
    """What was timed. One that only reads has a target."""

    name: str
    seconds: float
    reads: bool = False


class Scene:
    """It adds the graph `probe` to the store: a mapped node, and alerts that go to `url`."""

    def __init__(self, bench: Bench, store: BigStore, url: str) -> None:
        self.bench = bench
        self.store = store
        self.url = url
        self.file = Path(store.definitions, f"{store.graph}.toml")
        nodes = {"mapped": {**TRUE, "each": str(list(range(8)))}}
        self.probe = bench.file("probe.toml", toml(nodes, "probe", notify=[url.replace("http", "json")]))
        self._serials = itertools.count(1)
        with swale.Client(store.path) as client:
            client.run(self.probe)

    def unused_day(self) -> str:
        """A daily key, or an unpartitioned one, that has no run."""
        return f"{1900 + next(self._serials)}0101"
