"""A daemon on busy unpartitioned schedules, under retention: does anything grow with time?"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

import swale
from benchmarks.bench import Bench
from benchmarks.figures import Figure, verify
from benchmarks.graphs import toml
from benchmarks.usage import usage

_GRAPHS = 10
_PERIODS = 10
_UNITS = {"memory": "MB", "descriptors": "open", "processes": "alive", "store": "MB"}


def measure(bench: Bench) -> Iterator[Figure]:
    seconds = 60 * (bench.minutes or bench.size(20, 0.5))
    store, periods = bench.path("store"), []
    (bench.folder / "steps.py").write_text("def double(rows):\n    print('doubling')\n    return rows * 2\n")
    with swale.Client(store) as client:
        for i in range(_GRAPHS):
            text = toml(_nodes(fails=i == 0), f"g{i}", schedule="* * * * * *")
            client.graphs.publish(bench.file("graph.toml", text))
        options = (
            "--retention",
            f"{max(round(seconds / 20), 3)}s",
            "--sync-interval",
            max(round(seconds / 120), 1),
        )
        with bench.daemon(store, *options) as daemon:
            began = time.monotonic()
            for period in range(1, _PERIODS + 1):
                samples = []
                while not samples or time.monotonic() < began + seconds * period / _PERIODS:
                    # Out of step with the firings, so that the samples meet the daemon at every stage.
                    time.sleep(0.37)
                    used = usage(daemon)
                    samples.append((used.megabytes, used.descriptors, used.processes, _megabytes(store)))
                periods.append([median(column) for column in zip(*samples, strict=True)])
                others = zip(_UNITS, periods[-1], _UNITS.values(), strict=True)
                note = ", ".join(f"{what} {value:.1f} {unit}" for what, value, unit in list(others)[1:])
                yield Figure(
                    f"Memory up to {seconds * period / _PERIODS:.0f} s", periods[-1][0], "MB", note=note
                )
        done = client.queues.list()[0].done
    verify(
        f"whether {done:,} tasks kept up with the schedules", done > 0.9 * 3 * _GRAPHS * (seconds - 2), True
    )
    yield Figure("Tasks that succeeded", done, "tasks")
    for what, early, late in zip(_UNITS, periods[2], periods[-1], strict=True):
        yield Figure(f"Last tenth against the third, {what}", late / early, "x", at_most=1.2)


def _nodes(*, fails: bool) -> dict[str, dict[str, object]]:
    """Commands with logs, an output too large to stand in its record, a function, and a handler."""
    shell = {"operator": "shell"}
    return {
        "rows": {**shell, "params.command": "echo working >&2; seq 2000"},
        "double": {"operator": "python", "params.call": "steps:double", "after": ["rows"]},
        "load": {**shell, "params.command": "exit 1" if fails else "true", "after": ["double"]},
        "alert": {**shell, "params.command": "true", "after": ["load"], "trigger_rule": "one_failed"},
    }


def _megabytes(folder: Path) -> float:
    """What its files and folders take on the disk."""
    blocks = 0
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with suppress(FileNotFoundError):
                blocks += os.lstat(os.path.join(parent, name)).st_blocks
    return blocks * 512 / 1e6
