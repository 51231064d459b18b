import swale
from steps.files import File, write


def publish(ctx: swale.Context, aggregate: File) -> File:
    """Each row has its day, so that `out/published/*.parquet` reads as one table."""
    query = "select $day::date as day, * from read_parquet($carriers)"
    return write(ctx, "published", query, day=ctx.interval.start.date(), carriers=str(aggregate.path))
