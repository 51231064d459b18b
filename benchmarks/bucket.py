"""A store on S3: a local MinIO behind a proxy that adds 25 ms to each request."""

import time
from collections.abc import Iterator
from statistics import median

import swale
from benchmarks import servers
from benchmarks.bench import Bench
from benchmarks.figures import Figure, beyond, verify
from benchmarks.graphs import NAME, TRUE, from_nodes, toml, workload
from benchmarks.history import History, firings
from swale.store.opening import open_store

_LATENCY = 0.025


def measure(bench: Bench) -> Iterator[Figure]:
    with servers.s3() as (server, proxy):
        proxy.latency = _LATENCY
        yield from _hops(bench, server, proxy)
        yield from _sensors(bench, server)
        yield from _status(bench, server)


def _hops(bench: Bench, server, proxy) -> Iterator[Figure]:
    size, taken = bench.size(200, 40), []
    for hops in 1, 1 + size:
        chain, store, before = workload(bench, "chain", hops), server.location(), proxy.round_trips
        timing = bench.swale("run", chain.file, store=store)
        taken.append((timing.seconds, proxy.round_trips - before))
        chain.check(store)
    seconds, requests = (beyond(long, short) / size for short, long in zip(*taken, strict=True))
    note = f"{seconds * 1000:.1f} ms, the server's own time included"
    yield Figure("S3, one hop of a chain", seconds / _LATENCY, "x 25 ms", at_most=1.5, note=note)
    yield Figure(
        "S3, requests for one hop", requests, "requests", note="the lease's and the inbox's included"
    )
    yield Figure("S3, a whole one-node command", taken[0][0], "s", note="creating its store")


def _sensors(bench: Bench, server) -> Iterator[Figure]:
    size = bench.size(10_000, 2000)
    node = {"operator": "object_exists", "params.url": bench.file("there", "yes").as_uri()}
    one, many = (
        from_nodes(bench, {f"t{i}": node for i in range(count)})
        .run(bench, "--concurrency", 500, store=server.location())
        .seconds
        for count in (1, 1 + size)
    )
    yield Figure("S3, object_exists at --concurrency 500", size / beyond(many, one), "tasks/s", 1500)


def _status(bench: Bench, server) -> Iterator[Figure]:
    size, many = bench.size((100_000, 100), (5000, 10))
    store = _history(server, [NAME], size)
    for arguments in (), (NAME,), (NAME, "latest"):
        name = " ".join(["status", *["<graph>", "<partition>"][: len(arguments)]])
        yield Figure(f"S3 with {size:,} runs, {name}", _time_status(bench, store, *arguments), "s", at_most=1)
    store = _history(server, [f"{NAME}{number}" for number in range(many)], size // many)
    yield Figure(
        f"S3 with {size:,} runs in {many} graphs, status", _time_status(bench, store), "s", at_most=1
    )


def _history(server, names: list[str], runs: int) -> str:
    """A new store in which each of these graphs has an hourly schedule, and that many runs."""
    location, hourly = server.location(), "0 * * * *"
    with open_store(location, create=True) as store:
        client, history = swale.Client(store), History(store)
        for name in names:
            graph = swale.load_str(toml({"only": TRUE}, name, partition="hourly", schedule=hourly))
            client.graphs.publish(graph)
            client.schedules.create(name, hourly)
            history.runs(graph, firings(graph, runs, time.time()))
        verify("runs", [graph.counts["complete"] for graph in client.graphs.list()], [runs] * len(names))
    return location


def _time_status(bench: Bench, store: str, *arguments: str) -> float:
    timings = [bench.swale("status", *arguments, "--json", store=store) for _ in range(bench.size(5, 1))]
    verify(f"whether `status` shows {NAME}", NAME in timings[0].stdout, True)
    return median(timing.seconds for timing in timings)
