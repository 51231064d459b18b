from pathlib import Path

import swale
from steps.files import File, database


def check(ctx: swale.Context, clean: File) -> None:
    values = {"flights": str(clean.path), "day": ctx.interval.start.date()}
    result = database.execute(Path("sql/check.sql").read_text(), values)
    counts = zip(result.description, result.fetchone(), strict=True)
    if faults := [f"{count} {column[0]}" for column, count in counts if count]:
        raise swale.PermanentError(f"of the flights in {clean.path}: {', '.join(faults)}")
