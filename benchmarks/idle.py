"""What a daemon costs while none of its 100 graphs is due, after each has run once."""

import time
from collections.abc import Iterator

import swale
from benchmarks.bench import Bench
from benchmarks.figures import Figure, verify
from benchmarks.graphs import TRUE
from benchmarks.peers.workloads import parents
from benchmarks.published import not_soon, publish, wait_for_adoption
from benchmarks.usage import usage


def measure(bench: Bench) -> Iterator[Figure]:
    store, graphs = bench.path("store"), [f"g{i}" for i in range(100)]
    # Longer than the sync interval, so that the daemon's periodic work is in it.
    seconds = bench.size(32, 5)
    nodes = {name: {**TRUE, "after": upstreams} for name, upstreams in parents("steps", 5).items()}
    with swale.Client(store) as client:
        for name in graphs:
            publish(client, name, nodes, schedule=not_soon(), partition="daily")
        with bench.daemon(store) as daemon:
            wait_for_adoption(client)
            for ticket in [client.schedules.trigger(name) for name in graphs]:
                client.requests.wait(ticket.id, 60)
                verify(ticket.graph, client.runs.wait(ticket.graph, "latest", 60).state, "complete")
            time.sleep(1)
            before = usage(daemon)
            time.sleep(seconds)
            after = usage(daemon)
    note = f"PSS of {after.processes} processes, whose resident sizes add up to {after.resident:.0f} MB"
    yield Figure("Idle daemon, memory", after.megabytes, "MB", at_most=50, note=note)
    share = (after.cpu_seconds - before.cpu_seconds) / seconds * 100
    yield Figure("Idle daemon, share of a core", share, "%", at_most=0.2, note=f"over {seconds} s")
