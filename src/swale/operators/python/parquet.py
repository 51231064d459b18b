"""pandas, Polars and Arrow tables as Parquet files. No library is imported until a table needs it."""

import sys
from importlib import import_module
from typing import Any, Literal

from swale.errors import MissingExtra, UserError

Kind = Literal["pandas", "polars", "arrow"]

_CLASSES: tuple[tuple[Kind, str, str], ...] = (
    ("pandas", "pandas", "DataFrame"),
    ("polars", "polars", "DataFrame"),
    ("arrow", "pyarrow", "Table"),
)


def kind_of(cls: Any) -> Kind | None:
    """Which kind of table a class is, if any."""
    for kind, module, name in _CLASSES:
        base = getattr(sys.modules.get(module), name, None)
        if base is not None and isinstance(cls, type) and issubclass(cls, base):
            return kind
    return None


def file_name(number: int, kind: Kind) -> str:
    """What an attempt's table is called. The name remembers the kind that was returned."""
    return f"{number}.{kind}.parquet"


def write(table: Any, kind: Kind, path: str) -> None:
    """Write a table of that kind."""
    if kind == "polars":
        table.write_parquet(path)
    else:
        parquet = _parquet()
        parquet.write_table(
            sys.modules["pyarrow"].Table.from_pandas(table) if kind == "pandas" else table, path
        )


def read(name: str, path: str, kind: Kind | None) -> Any:
    """The table with that name, from its file: as `kind`, or else as the kind that it was written from."""
    written: Kind = next((kind for kind, _, _ in _CLASSES if name.endswith(f".{kind}.parquet")), "arrow")
    kind = kind or written
    if kind == "polars":
        table = _library("polars").read_parquet(path, glob=False)
    else:
        with _parquet().ParquetFile(path) as file:
            table = file.read()
    if kind == "pandas":
        _library("pandas")
        return table.to_pandas()
    if written == "pandas":
        # An index without a name, as filtering leaves one, is no column to any other library.
        columns = table.columns if kind == "polars" else table.column_names
        return table.drop([column for column in columns if column.startswith("__index_level_")])
    return table


def _parquet() -> Any:
    try:
        return import_module("pyarrow.parquet")
    except ImportError as error:
        raise MissingExtra("a pandas or Arrow table", "tables") from error


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise UserError(
            f"the table is read with {name}, which {sys.executable} lacks: install it, "
            "or annotate the parameter as another kind of table"
        ) from error
