from pathlib import Path

import swale
from steps.files import File, write


def aggregate(ctx: swale.Context, clean: File) -> File:
    return write(ctx, "carriers", Path("sql/aggregate.sql").read_text(), flights=str(clean.path))
