"""Writing Parquet files whole or not at all."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

import swale

# A worker imports this once and keeps it. With one thread, the same rows always make the same bytes.
database = duckdb.connect(config={"threads": 1})


@dataclass
class File:
    """What a step hands on. While `data_version` stays the same, the steps after it are not stale."""

    path: Path
    rows: int
    data_version: str


@contextmanager
def staged(target: Path, name: str) -> Iterator[Path]:
    """A file to write, which then replaces the target. What a killed writer left of `name` is overwritten."""
    draft = Path("out/.staging", name)
    for folder in draft.parent, target.parent:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write(ctx: swale.Context, table: str, query: str, **values: object) -> File:
    """Make a query's rows this partition of a table."""
    target = Path("out", table, f"{ctx.partition}.parquet")
    with staged(target, ctx.idempotency_key) as draft:
        (rows,) = database.execute(
            f"copy ({query}) to $draft (format parquet, use_tmp_file false)", {**values, "draft": str(draft)}
        ).fetchone()
        return File(target, rows, hashlib.sha256(draft.read_bytes()).hexdigest()[:16])
