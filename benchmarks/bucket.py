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
        yield from _status(bench, server.location())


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


def _status(bench: Bench, location: str) -> Iterator[Figure]:
    size = bench.size(100_000, 5000)
    graph = swale.load_str(toml({"only": TRUE}, partition="hourly", schedule="0 * * * *"))
    with open_store(location, create=True) as store:
        swale.Client(store).graphs.publish(graph)
        History(store).runs(graph, firings(graph, size, time.time()))
        verify("runs", swale.Client(store).graphs.get(NAME).counts["complete"], size)
    for arguments in (), (NAME,), (NAME, "latest"):
        command = "status", *arguments, "--json"
        timings = [bench.swale(*command, store=location) for _ in range(bench.size(3, 1))]
        verify(f"whether `status` shows {NAME}", NAME in timings[0].stdout, True)
        name = " ".join(["status", *["<graph>", "<partition>"][: len(arguments)]])
        yield Figure(f"S3 with {size:,} runs, {name}", median(t.seconds for t in timings), "s", at_most=1)
