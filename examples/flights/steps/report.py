from steps.files import database

_QUERY = """
select sum(flights), sum(cancelled), sum(late), first(airline order by flights desc, airline)
from read_parquet($carriers)
"""


def report(carriers: dict[str, object]) -> dict[str, int | str]:
    """Of a day or of a month."""
    flights, cancelled, late, busiest = database.execute(_QUERY, {"carriers": carriers["path"]}).fetchone()
    return {"flights": flights, "cancelled": cancelled, "late": late, "busiest": busiest}
