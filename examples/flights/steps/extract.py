import swale
from steps import source
from steps.files import File, write


def extract(ctx: swale.Context) -> File:
    day = ctx.interval.start
    query = "from read_parquet($source) where year = $year and month = $month and day = $day"
    raw = write(ctx, "raw", query, source=source.year(), year=day.year, month=day.month, day=day.day)
    if not raw.rows:
        raw.path.unlink()
        raise swale.PermanentError(f"there are no flights on {day:%Y-%m-%d}: the data covers 2013")
    print(f"{raw.rows} flights on {day:%Y-%m-%d}")
    return raw
