"""Backfills: their rate and memory, answers about a vast plan, and the wait of live work beside one."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import swale
from benchmarks.bench import Bench, Timing, until
from benchmarks.figures import Figure, beyond, verify
from benchmarks.graphs import NAME, TRUE, from_nodes, successes, toml
from benchmarks.published import CLOCK, delays, publish, wait_for_adoption

_FUNCTION = {"operator": "python", "params.call": "nothing:nothing"}
_FIRST = datetime(100, 1, 1, tzinfo=UTC)
_TASK_SECONDS = 0.47
"""No whole part of a second, so that firings meet the backfill's tasks at every stage."""


def measure(bench: Bench) -> Iterator[Figure]:
    (bench.folder / "nothing.py").write_text("def nothing():\n    pass\n")
    yield from _rate(bench, "commands", TRUE)
    yield from _rate(bench, "functions", _FUNCTION)
    yield from _vast_plan(bench)
    yield from _live_work(bench)


def _minutes(bench: Bench, node: dict[str, object]) -> Path:
    return bench.file("minutes.toml", toml({"only": node}, partition="1m"))


def _range(partitions: int) -> tuple[str, ...]:
    end = _FIRST + timedelta(minutes=partitions)
    return "--start-date", _FIRST.isoformat(), "--end-date", end.isoformat()


def _backfill(bench: Bench, node: dict[str, object], size: int) -> Timing:
    store = bench.path("store")
    timing = bench.swale("backfill", _minutes(bench, node), *_range(size), store=store)
    with swale.Client(store) as client:
        verify("partitions that were recorded", successes(client, NAME), size)
    return timing


def _rate(bench: Bench, kind: str, node: dict[str, object]) -> Iterator[Figure]:
    size, rounds = bench.size((10_000, 5), (1000, 1))
    graphs = [from_nodes(bench, {f"t{i}": node for i in range(count)}) for count in (1, size)]
    rates, nodes_rates = [], []
    for _ in range(rounds):
        one, many = (_backfill(bench, node, count) for count in (1, size))
        lone, graph = (each.run(bench) for each in graphs)
        rates.append((size - 1) / beyond(many.seconds, one.seconds))
        nodes_rates.append((size - 1) / beyond(graph.seconds, lone.seconds))
    rate, nodes_rate, few = median(rates), median(nodes_rates), _backfill(bench, node, size // 5)
    name = f"Backfill of {size:,} {kind}"
    yield Figure(name, rate, "runs/s", note=f"median of {rounds}")
    yield Figure(f"{name}, against one graph", rate / nodes_rate, "x", 0.5, note=f"{nodes_rate:,.0f} nodes/s")
    note = f"{many.megabytes:.0f} MB and {few.megabytes:.0f} MB"
    yield Figure(
        f"{name}, memory against {size // 5:,}", many.megabytes / few.megabytes, "x", None, 1.2, note=note
    )


def _vast_plan(bench: Bench) -> Iterator[Figure]:
    size, store = 10**9, bench.path("store")
    plan = "backfill", _minutes(bench, TRUE), *_range(size)
    bench.swale(*plan, "--detach", store=store)
    with swale.Client(store) as client:
        (backfill,) = client.backfills.list()
    for name, command in ("dry run", (*plan, "--dry-run")), ("summary", ("backfills", backfill.id)):
        timings = [bench.swale(*command, "--json", store=store) for _ in range(bench.size(5, 1))]
        verify("partitions in the plan", json.loads(timings[0].stdout)["summary"]["total"], size)
        seconds = median(timing.seconds for timing in timings)
        yield Figure(f"A billion partitions, {name}", seconds, "s", at_most=0.5)


def _live_work(bench: Bench) -> Iterator[Figure]:
    store, seconds = bench.path("store"), bench.size(12, 4)
    slow = {"operator": "shell", "params.command": f"sleep {_TASK_SECONDS}"}
    bench.swale(
        "backfill", _minutes(bench, slow), *_range(10_000), "--max-parallel", 32, "--detach", store=store
    )
    with swale.Client(store) as client:
        publish(client, "live", {"first": CLOCK}, schedule="* * * * * *")
        with bench.daemon(store):
            wait_for_adoption(client)
            until("a full pool", lambda: client.queues.list()[0].pending > 4, every=0.05)
            start = int(time.time()) + 1
            time.sleep(start + seconds - time.time())
            verify("whether the pool was still full", client.queues.list()[0].pending > 4, True)
            waits = delays(client, ["live"], start, start + seconds)
    verify("firings", len(waits), seconds)
    note = f"worst of {seconds}; a task takes {_TASK_SECONDS} s"
    yield Figure(
        "A scheduled run's wait behind a backfill", max(waits) / _TASK_SECONDS, "tasks", None, 2, note=note
    )
