"""Tasks a second beside the peers, by default settings: commands, a chain, a fan-out, a mapped node."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.comparison import Comparison
from benchmarks.figures import US, Figure
from benchmarks.peers.environments import chosen


def measure(bench: Bench) -> Iterator[Figure]:
    size, rounds = bench.size((5000, 5), (2000, 1))
    peers = chosen(bench)
    in_python = [peer for peer in peers if peer.requirement is not None]

    shell = Comparison(bench, "shell", size, rounds, peers)
    yield from shell.rates("Shell commands")
    yield from shell.ratios("Shell commands", {"DBOS": 2, "Luigi": 2})

    chain = Comparison(bench, "chain", size, rounds, in_python)
    yield from chain.rates("Python chain")
    yield Figure("Python chain, one hop", chain.seconds[US] * 1000, "ms")
    yield from chain.ratios("Python chain", {peer.name: 2 for peer in in_python})

    fan = Comparison(bench, "fan", size, rounds, in_python)
    yield from fan.rates("Python fan-out")
    yield from fan.ratios("Python fan-out", {"DBOS": 5})

    mapped = Comparison(bench, "mapped", bench.size(100_000, 5000), 1, [])
    yield from mapped.rates("Mapped node")
    if "DBOS" in fan.seconds:
        yield Figure("Mapped node, against DBOS's fan-out", fan.seconds["DBOS"] / mapped.seconds[US], "x", 5)
