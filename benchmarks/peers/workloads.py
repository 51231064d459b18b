"""The workloads, and the command line of a peer's module: `python -m <module> WORKLOAD SIZE STATE`.

It is imported in each peer's environment, and its cost counts toward a peer's whole command.
"""

import json
import subprocess
import sys
import time

WIDTH = 4
"""How many tasks may run at once."""
_calls = []


def parents(workload: str, size: int) -> dict[str, list[str]]:
    """Each task, after those that it waits for.

    `chain` and `fan` are of Python functions. `shell` is of commands that wait for nothing, and `steps` of
    commands in a chain.
    """
    names = [f"t{i}" for i in range(size)]
    if workload == "shell":
        return {name: [] for name in names}
    if workload == "fan":
        return {"source": [], **{name: ["source"] for name in names}, "sink": names}
    return {name: names[max(i - 1, 0) : i] for i, name in enumerate(names)}


def is_shell(workload: str) -> bool:
    """Whether its tasks are commands."""
    return workload in ("shell", "steps")


def work(workload: str) -> None:
    """The body of every task."""
    if is_shell(workload):
        subprocess.run(["sh", "-c", "true"], check=True)
    _calls.append(None)


class Timer:
    """Times the part of a peer's work that counts: from a ready system to the last task's end."""

    def __enter__(self) -> None:
        self._began = time.perf_counter()

    def __exit__(self, *error: object) -> None:
        self.seconds = time.perf_counter() - self._began


def serve(run) -> None:
    """Call `run(workload, size, state, timer)`, which gives how many successes the peer has on record."""
    workload, size, state = sys.argv[1:]
    timer = Timer()
    recorded = run(workload, int(size), state, timer)
    print(json.dumps({"seconds": timer.seconds, "done": len(_calls), "recorded": recorded}))
