"""All of 2013 in the flights example: a backfill that is killed and resumed, the roll-ups, and a rebuild."""

import time
from collections.abc import Iterator

from benchmarks.bench import Bench, stopwatch
from benchmarks.figures import Figure, verify
from support.flights import Flights

_YEAR = "2013-12-31", "20130701", 365, 336_776, 12
_JANUARY = "2013-01-31", "20130116", 31, 27_004, 1


def measure(bench: Bench) -> Iterator[Figure]:
    last, middle, days, total, months = bench.size(_YEAR, _JANUARY)
    flights = Flights(bench.folder)
    flights.swale("publish", "flights/monthly.toml")

    began = time.perf_counter()
    flights.swale("backfill", "--continue", flights.backfill_killed("2013-01-01", last, at=middle))
    seconds = time.perf_counter() - began
    verify("published days and flights", flights.total("published"), (days, total))
    built = flights.attempts("flights")
    verify("successes of each step", set(built.values()), {days})
    cut_off = flights.attempts("flights", "interrupted").total()
    note = f"{total:,} flights; attempts that the kill cut off: {cut_off}"
    yield Figure(f"Backfill of {days} days, killed and resumed", seconds, "s", note=note)

    began = time.perf_counter()
    runs = flights.roll_up(months)
    seconds = time.perf_counter() - began
    verify("roll-ups", [(run.origin, run.state) for run in runs], [("inputs", "complete")] * months)
    verify("their successes", flights.attempts("flights_monthly"), {"roll_up": months, "report": months})
    verify("months and their flights", flights.total("monthly"), (months, total))
    yield Figure(f"{months} roll-ups with dbt, started by a daemon", seconds, "s", note="each once")

    flights.edit("sql/aggregate.sql", ">= 15", ">= 30")
    seconds = stopwatch(lambda: flights.swale(*flights.backfill("2013-01-01", last, "--rerun", "stale")))
    again = flights.attempts("flights") - built
    verify("steps that ran again", again, dict.fromkeys(("aggregate", "publish", "report"), days))
    yield Figure("Rebuilding after an edit to the aggregate step", seconds, "s", note="no extract ran")
