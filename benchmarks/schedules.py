"""How promptly a daemon with 1,000 graphs fires, applies requests, and gets through 1,000 firings at once."""

import time
from collections.abc import Iterator
from functools import partial

import swale
from benchmarks.bench import Bench, until
from benchmarks.figures import Figure, percentile, verify
from benchmarks.published import CLOCK, delays, not_soon, publish, wait_for_adoption
from swale.store import keys

_EACH_SECOND = 4
"""How many graphs fire together while latency is measured: as many as a daemon runs at once by default."""


def measure(bench: Bench) -> Iterator[Figure]:
    store, graphs = bench.path("store"), [f"g{i}" for i in range(bench.size(1000, 240))]
    with swale.Client(store) as client:
        for name in graphs:
            publish(client, name, {"first": CLOCK}, schedule=not_soon())
        with bench.daemon(store):
            wait_for_adoption(client)
            yield from _firings(client, graphs, bench.size(40, 5))
            yield from _burst(client, graphs)
            yield from _requests(client, graphs[: bench.size(100, 20)])


def _fire_at(client: swale.Client, graph: str, second: int) -> None:
    client.schedules.update(graph, time.strftime("%S %M %H * * *", time.gmtime(second)))


def _firings(client: swale.Client, graphs: list[str], seconds: int) -> Iterator[Figure]:
    start, firing = int(time.time()) + 4, graphs[: seconds * _EACH_SECOND]
    for i, name in enumerate(firing):
        _fire_at(client, name, start + i // _EACH_SECOND)
    time.sleep(max(start + seconds - time.time(), 0))
    waits = delays(client, firing, start, start + seconds)
    verify("firings", len(waits), len(firing))
    note = f"{len(waits)} firings among {len(graphs):,} graphs, by the command's own clock"
    yield Figure("From a firing to its first node, median", percentile(waits, 50) * 1000, "ms")
    yield Figure(
        "From a firing to its first node, p99", percentile(waits, 99) * 1000, "ms", None, 50, note=note
    )


def _burst(client: swale.Client, graphs: list[str]) -> Iterator[Figure]:
    due, store = int(time.time()) + 3 + len(graphs) // 150, client.connection.ledger.store
    for name in graphs:
        _fire_at(client, name, due)
    verify("whether the schedules were set before their time", time.time() < due, True)
    time.sleep(due - time.time())
    past = keys.past(keys.DUE + keys.moment(due))
    until("the last firing", lambda: not store.scan(keys.DUE, start=past, reverse=True, limit=1))
    fired = time.time() - due
    until("the last run's end", lambda: not store.scan(keys.UNSETTLED, limit=1), every=0.05)
    waits = delays(client, graphs, due, due + 1)
    verify("runs", len(waits), len(graphs))
    yield Figure(f"{len(graphs):,} schedules due at once, all fired", fired, "s", at_most=1)
    yield Figure(f"{len(graphs):,} schedules due at once, all started", max(waits), "s")


def _requests(client: swale.Client, graphs: list[str]) -> Iterator[Figure]:
    waits = []
    for name in graphs:
        began = time.perf_counter()
        ticket = client.requests.start(name, ["asked"])
        answer = until("an answer", partial(client.requests.answer, ticket.id), every=0.001)
        waits.append(time.perf_counter() - began)
        verify(f"whether `{answer.text}` is a refusal", answer.refused, False)
        verify("the run that was asked for", client.runs.wait(name, "asked", 60).state, "complete")
    yield Figure("From a request to its answer, median", percentile(waits, 50) * 1000, "ms")
    yield Figure(f"From a request to its answer, worst of {len(waits)}", max(waits) * 1000, "ms", at_most=200)
