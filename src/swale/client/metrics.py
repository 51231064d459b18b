"""The figures that a monitor watches."""

from collections import Counter
from typing import Literal

from swale.client.connection import Connection
from swale.client.overview import GraphCard, Overview
from swale.client.queues import Queues
from swale.client.views import RunView, View
from swale.store import keys
from swale.store.records import RunStatus

_RECENT = 5
_ENGINES = "daemon", "run", "backfill"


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
    cards = Overview(connection).cards(per_page=2**31, recent=_RECENT).items
    counts = connection.ledger.counters(keys.RUN_COUNTS)
    settled = {card.name: run for card in cards if (run := _newest_settled(card))}
    return [
        Metric(
            "swale_runs",
            "Runs in the store.",
            ("graph", "state"),
            {
                (card.name, state): counts.get(f"{card.name}/{state}", 0)
                for card in cards
                for state in RunStatus
            },
        ),
        Metric(
            "swale_graph_late_seconds",
            "How long a firing or a deadline is overdue; 0 when on time.",
            ("graph",),
            {(card.name,): card.late.seconds if card.late else 0 for card in cards},
        ),
        Metric(
            "swale_graph_paused",
            "1 if the graph has schedules and none is active.",
            ("graph",),
            {(card.name,): card.paused for card in cards},
        ),
        Metric(
            "swale_graph_next_firing_timestamp_seconds",
            "When a schedule of the graph next fires.",
            ("graph",),
            {(card.name,): card.next_firing.timestamp() for card in cards if card.next_firing},
        ),
        Metric(
            "swale_graph_last_run_failed",
            "1 if the graph's newest settled run failed.",
            ("graph",),
            {(name,): run.state is RunStatus.FAILED for name, run in settled.items()},
        ),
        Metric(
            "swale_graph_last_run_timestamp_seconds",
            "When the graph's newest settled run settled.",
            ("graph",),
            {(name,): run.settled.timestamp() for name, run in settled.items() if run.settled},
        ),
        Metric(
            "swale_graph_last_run_duration_seconds",
            "How long the graph's newest settled run took, from its request.",
            ("graph",),
            {
                (name,): (run.settled - run.requested).total_seconds()
                for name, run in settled.items()
                if run.settled
            },
        ),
    ]


def _newest_settled(card: GraphCard) -> RunView | None:
    return next((run for run in reversed(card.recent) if run.settled is not None), None)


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
