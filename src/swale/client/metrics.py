"""The figures that a monitor watches."""

from collections import Counter
from typing import Literal

from swale.client.connection import Connection
from swale.client.queues import Queues
from swale.client.runs import newest_runs
from swale.client.timetable import Timetable, timetables
from swale.client.views import View
from swale.engine.blueprints import Blueprint
from swale.store import keys
from swale.store.records import GraphRecord, RunStatus

_RECENT = 5
_ENGINES = "daemon", "run", "backfill"
_GRAPH_GAUGES = {
    "late_seconds": "How long a firing or a deadline is overdue; 0 when on time.",
    "paused": "1 if the graph has schedules and none is active.",
    "next_firing_timestamp_seconds": "When a schedule of the graph next fires.",
    "last_run_failed": "1 if the graph's newest settled run failed.",
    "last_run_timestamp_seconds": "When the graph's newest settled run settled.",
    "last_run_duration_seconds": "How long the graph's newest settled run took, from its request.",
}


class Metric(View, frozen=True):
    """One figure, with a value for each combination of its labels' values."""

    name: str
    help: str
    labels: tuple[str, ...]
    samples: dict[tuple[str, ...], float]
    kind: Literal["gauge", "counter"] = "gauge"


def metrics(connection: Connection) -> list[Metric]:
    """All of them. They are read from counters and from each graph's newest runs."""
    return [*_of_graphs(connection), *_of_pools(connection), *_of_store(connection)]


def _of_graphs(connection: Connection) -> list[Metric]:
    ledger, schedules = connection.ledger, timetables(connection)
    counts = ledger.counters(keys.RUN_COUNTS)
    runs = Metric("swale_runs", "Runs in the store.", ("graph", "state"), {})
    gauges = {key: Metric(f"swale_graph_{key}", text, ("graph",), {}) for key, text in _GRAPH_GAUGES.items()}

    def read(record: GraphRecord) -> tuple[str, dict[str, float]]:
        blueprint = connection.blueprints[record.latest.definition]
        return record.name, _gauges(connection, blueprint, schedules[record.name])

    for name, values in connection.each(read, connection.graphs()):
        runs.samples.update({(name, state): counts.get(f"{name}/{state}", 0) for state in RunStatus})
        for key, value in values.items():
            gauges[key].samples[name,] = value
    return [runs, *gauges.values()]


def _gauges(connection: Connection, blueprint: Blueprint, schedules: Timetable) -> dict[str, float]:
    late = schedules.lateness(connection, blueprint)
    values = {"late_seconds": late.seconds if late else 0, "paused": schedules.paused}
    if (firing := schedules.next_firing) is not None:
        values["next_firing_timestamp_seconds"] = firing.timestamp()
    for run in newest_runs(connection.ledger, blueprint, _RECENT, page=1):
        if run.settled is not None:
            return values | {
                "last_run_failed": run.state is RunStatus.FAILED,
                "last_run_timestamp_seconds": run.settled,
                "last_run_duration_seconds": round(run.settled - run.requested, 6),
            }
    return values


def _of_pools(connection: Connection) -> list[Metric]:
    tasks: dict[tuple[str, ...], float] = {}
    ended: dict[tuple[str, ...], float] = {}
    queues = Queues(connection).list()
    for queue in queues:
        pool = queue.pool
        tasks |= {
            (pool, "ready"): queue.pending,
            (pool, "delayed"): queue.scheduled,
            (pool, "running"): queue.claimed,
        }
        ended |= {(pool, "succeeded"): queue.done, (pool, "failed"): queue.dead}
    sizes: dict[tuple[str, ...], float] = {
        (each.pool,): each.size for each in queues if each.size is not None
    }
    return [
        Metric("swale_pool_size", "Slots of a named pool.", ("pool",), sizes),
        Metric("swale_pool_tasks", "Tasks that hold a slot or wait for one.", ("pool", "state"), tasks),
        Metric(
            "swale_pool_tasks_ended_total", "Tasks that ended for good.", ("pool", "state"), ended, "counter"
        ),
    ]


def _of_store(connection: Connection) -> list[Metric]:
    ledger = connection.ledger
    engines = Counter[str](engine.kind for engine in ledger.engines())
    requests = sum(1 for _ in ledger.rows(keys.REQUESTS))
    backfills = sum(1 for _ in ledger.rows(keys.UNFINISHED_BACKFILLS))
    return [
        Metric("swale_engines", "Live engines.", ("kind",), {(kind,): engines[kind] for kind in _ENGINES}),
        Metric("swale_requests_pending", "Requests that no engine has applied yet.", (), {(): requests}),
        Metric("swale_backfills_unfinished", "Backfills that have not ended.", (), {(): backfills}),
    ]
