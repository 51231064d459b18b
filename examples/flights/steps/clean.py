from pathlib import Path

import swale
from steps import source
from steps.files import File, write


def clean(ctx: swale.Context, extract: File) -> File:
    query = Path("sql/clean.sql").read_text()
    return write(ctx, "clean", query, raw=str(extract.path), airlines=source.packaged("airlines.csv"))
