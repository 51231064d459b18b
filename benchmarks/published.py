"""Graphs for a daemon to run, and reading how long their runs waited."""

import time
from collections.abc import Iterable

import swale
from benchmarks.bench import until
from benchmarks.figures import verify
from benchmarks.graphs import toml

CLOCK = {"operator": "shell", "params.command": "date +%s.%N"}
"""A node whose output is the time at which it really started."""


def not_soon() -> str:
    """A daily schedule that is half a day away."""
    return f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"


def publish(client: swale.Client, name: str, nodes: dict[str, dict[str, object]], **settings: object) -> None:
    """Publish a graph of those nodes."""
    client.graphs.publish(swale.load_str(toml(nodes, name, **settings)))


def wait_for_adoption(client: swale.Client) -> None:
    """Until a daemon has taken up every published graph."""
    until(
        "the adoption of every graph",
        lambda: all(graph.definition == graph.published for graph in client.graphs.list()),
        every=0.2,
    )


def delays(client: swale.Client, graphs: Iterable[str], since: float, to: float) -> list[float]:
    """Of the firings between two times, the seconds to the start of the `CLOCK` node named `first`."""
    found = []
    for graph in graphs:
        for run in client.runs.list(graph, limit=1000):
            if since <= (due := run.scheduled_for.timestamp()) < to:
                verify(
                    f"{graph}/{run.partition}", client.runs.wait(graph, run.partition, 60).state, "complete"
                )
                found.append(client.output(graph, run.partition, "first") - due)
    return found
