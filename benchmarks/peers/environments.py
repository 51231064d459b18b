"""Installing each peer in an environment of its own, and running a workload on it."""

import json
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.figures import verify
from benchmarks.peers.workloads import WIDTH, parents

_ROOT = Path(__file__).parents[2]
_ENVIRONMENT = {"PYTHONPATH": str(_ROOT), "DO_NOT_TRACK": "1", "DAGSTER_DISABLE_TELEMETRY": "1"}


class Took(NamedTuple):
    """The seconds of a peer's tasks alone, and of its whole command."""

    tasks: float
    command: float


class Peer(NamedTuple):
    """Another system. A slow one gets fewer tasks and rounds."""

    name: str
    requirement: str | None
    size: int
    rounds: int
    install_options: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """Its name in `--peers`, and that of its module."""
        return self.name.lower()

    def run(self, bench: Bench, workload: str, size: int, state: Path | str | None = None) -> Took:
        """Run a workload, by default on new state, and check that each task ran and is on record."""
        state = state or bench.path(self.key)
        if isinstance(state, Path):
            state.mkdir(exist_ok=True)
        graph = parents(workload, size)
        if self.requirement is None:
            return _make(bench, graph)
        module = f"benchmarks.peers.{self.key}"
        timing = bench.time(self._python(), "-m", module, workload, size, state, env=_ENVIRONMENT)
        report = json.loads(timing.stdout.splitlines()[-1])
        verify(f"tasks that {self.name} ran", report["done"], len(graph))
        verify(f"tasks that {self.name} recorded", report["recorded"], len(graph))
        return Took(report["seconds"], timing.seconds)

    def _python(self) -> Path:
        folder = _ROOT / "benchmarks/.peers" / self.key
        python, installed = (
            folder / "bin/python",
            folder / f"{self.requirement}.{sys.implementation.cache_tag}",
        )
        if not installed.exists():
            print(f"installing {self.requirement} in {folder}", file=sys.stderr, flush=True)
            venv.create(folder, clear=True, symlinks=True)
            pip = [sys.executable, "-m", "pip", "--python", python]
            install = "install", "--quiet", *self.install_options, self.requirement
            subprocess.run([*pip, *install], check=True, stdout=sys.stderr)
            installed.touch()
        return python


def _make(bench: Bench, graph: dict[str, list[str]]) -> Took:
    """A task's record is the file that its shell leaves. The redirection also keeps make from skipping sh."""
    folder = bench.path("targets")
    folder.mkdir()
    rules = "".join(f"{name}: {' '.join(needs)}\n\t@true >$@\n" for name, needs in graph.items())
    makefile = bench.file("Makefile", f"everything: {' '.join(graph)}\n{rules}")
    options = "--no-builtin-rules", "--silent", f"--jobs={WIDTH}", f"--directory={folder}"
    seconds = bench.time("make", *options, "-f", makefile, env={"MAKEFLAGS": ""}).seconds
    verify("targets that make made", len(list(folder.iterdir())), len(graph))
    return Took(seconds, seconds)


PEERS = {
    peer.key: peer
    for peer in (
        Peer("DBOS", "dbos==3.9.0", 2000, 5),
        # It declares Python up to 3.13, and runs these workloads on 3.14.
        Peer("Luigi", "luigi==3.8.1", 500, 5, ("--ignore-requires-python",)),
        Peer("Prefect", "prefect==3.10.0", 200, 1),
        Peer("Dagster", "dagster==1.13.35", 100, 1),
        Peer("make", None, 5000, 5),
    )
}


def chosen(bench: Bench) -> list[Peer]:
    """The peers of this run."""
    return [PEERS[key] for key in bench.peers]
