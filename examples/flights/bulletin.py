"""A graph in Python that hands a day's flights from node to node as a table.

One of two branches runs, by how many flights were cancelled, and the last node joins them:

    swale run examples/flights/bulletin.py --partition 20130208
    swale output bulletin 20130208 bulletin
"""

import pandas as pd
from steps import source

import swale

dag = swale.Dag(
    "bulletin",
    partition="daily",
    timezone="America/New_York",
    start="2013-01-01",
    workdir=".",
    params={"disrupted_from": 0.1},
)


@dag.asset
def flights(ctx: swale.Context) -> pd.DataFrame:
    """The day's flights."""
    day = ctx.interval.start
    that_day = [("year", "==", day.year), ("month", "==", day.month), ("day", "==", day.day)]
    table = pd.read_parquet(source.year(), filters=that_day)
    if table.empty:
        raise swale.PermanentError(f"there are no flights on {day:%Y-%m-%d}: the data covers 2013")
    return table.assign(cancelled=table.dep_time.isna())


@dag.asset
def share_cancelled(flights: pd.DataFrame) -> float:
    """Decides the branch."""
    return flights.cancelled.mean()


@dag.asset(consumes=[share_cancelled], when="upstream.share_cancelled >= params.disrupted_from")
def cancellations(flights: pd.DataFrame) -> pd.DataFrame:
    """On a disrupted day, the airports by cancellations."""
    airports = flights.groupby("origin", as_index=False).cancelled.sum()
    return airports.sort_values("cancelled", ascending=False, ignore_index=True)


@dag.asset(consumes=[share_cancelled], when="upstream.share_cancelled < params.disrupted_from")
def delays(flights: pd.DataFrame) -> pd.DataFrame:
    """On any other day, the airports by mean delay."""
    airports = flights.groupby("origin", as_index=False).dep_delay.mean()
    return airports.sort_values("dep_delay", ascending=False, ignore_index=True)


@dag.asset(trigger_rule="none_failed")
def bulletin(flights: pd.DataFrame, cancellations: pd.DataFrame | None, delays: pd.DataFrame | None) -> str:
    """The day in a sentence. The branch that was skipped reads as None."""
    if cancellations is not None:
        total, worst = cancellations.cancelled.sum(), cancellations.iloc[0]
        return (
            f"{total} of {len(flights)} flights were cancelled, {worst.cancelled} of them at {worst.origin}."
        )
    worst = delays.iloc[0]
    return f"{len(flights)} flights; the longest waits were at {worst.origin}, {worst.dep_delay:.0f} minutes."
