"""A chain and a fan-out with the records in PostgreSQL, beside DBOS on the same server."""

from collections.abc import Iterator

from benchmarks import servers
from benchmarks.bench import Bench
from benchmarks.comparison import Comparison
from benchmarks.figures import Figure
from benchmarks.peers.environments import chosen


def measure(bench: Bench) -> Iterator[Figure]:
    size, rounds = bench.size((5000, 5), (1000, 1))
    peers = [peer._replace(size=1000) for peer in chosen(bench) if peer.name == "DBOS"]
    with servers.postgres() as server:
        for kind, name in ("chain", "Python chain on PostgreSQL"), ("fan", "Python fan-out on PostgreSQL"):
            comparison = Comparison(bench, kind, size, rounds, peers, server.location)
            yield from comparison.rates(name)
            yield from comparison.ratios(name, {"DBOS": 2})
