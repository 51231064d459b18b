"""What a function returns, as JSON with its tables set aside as files."""

import contextlib
import os
import sys
from collections import deque
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from datetime import date, datetime, timedelta
from typing import Any

import msgspec

from swale.errors import UserError
from swale.limits import NESTING
from swale.operators import tables
from swale.operators.python import parquet

_ADVICE = {
    "ndarray": "return its `.tolist()`, or put it in a table",
    "Series": "return its `.to_frame()` or its `.to_list()`",
    "LazyFrame": "return its `.collect()`",
    "RecordBatch": "return `pyarrow.table(batch)`",
    "DuckDBPyRelation": "return its `.df()` or its `.pl()`",
    "generator": "return a list",
    "coroutine": "await it",
    **dict.fromkeys(("tuple", "bool", "NoneType"), "the key of a dict must be text, a number or a date"),
}
_USUAL_ADVICE = (
    "return JSON data, a dataclass, a msgspec Struct or a table, or write it to a file and return the path"
)


class Unstorable(UserError):
    """A value cannot be kept in the store."""


class Encoding:
    """Turns the result of one attempt into JSON. Its tables are written into `folder`."""

    __slots__ = ("_attempt", "_folder", "_markers", "files", "tables")

    def __init__(self, attempt: str, folder: os.PathLike[str] | str) -> None:
        """`attempt` is the `Job.name`."""
        self._attempt = attempt
        self._folder = folder
        self._markers: dict[int, dict[str, Any]] = {}
        self.tables: dict[str, Any] = {}
        """The tables that were met, by the name in their markers."""
        self.files: dict[str, str] = {}
        """Where each was written."""

    def encode(self, value: Any) -> bytes:
        """The value as JSON. A table that was met before is not written again."""
        try:
            return msgspec.json.encode(value, enc_hook=self._simplified)
        except RecursionError:
            raise Unstorable(f"it contains itself, or is nested past the limit of {NESTING} levels") from None
        except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
            raise Unstorable(str(error)) from None

    def discard(self) -> None:
        """Remove the files of a result that will not be kept."""
        while self.files:
            with contextlib.suppress(OSError):
                os.unlink(self.files.popitem()[1])

    def _simplified(self, value: Any) -> Any:
        kind = parquet.kind_of(type(value))
        if kind is None:
            return _simplified(value)
        if id(value) not in self._markers:
            name = tables.blob_name(self._attempt, parquet.file_name(len(self.tables), kind))
            self.tables[name] = value
            self.files[name] = os.path.join(self._folder, f"{os.urandom(8).hex()}.parquet")
            try:
                parquet.write(value, kind, self.files[name])
            except OSError, MemoryError, UserError:
                raise
            except Exception as error:
                raise Unstorable(
                    f"Parquet cannot hold the table: {'; '.join(map(str, error.args))}; "
                    "give each column a name of its own and values of one plain type"
                ) from None
            self._markers[id(value)] = tables.marker(name, len(value))
        return self._markers[id(value)]


def _simplified(value: Any) -> Any:
    """A value that msgspec knows, in place of one that it does not."""
    numpy, pandas, arrow = map(sys.modules.get, ("numpy", "pandas", "pyarrow"))
    if pandas and (value is pandas.NaT or value is pandas.NA):
        return None
    if arrow and isinstance(value, arrow.Scalar):
        return value.as_py()
    if numpy and isinstance(value, numpy.floating):
        return float(value)
    if numpy and isinstance(value, numpy.generic):
        # A time in nanoseconds would come out as a bare number.
        in_nanoseconds = value.dtype.kind in "mM" and value.dtype.name.endswith("[ns]")
        return (value.astype(f"{value.dtype.kind}8[us]") if in_nanoseconds else value).item()
    match value:
        case os.PathLike():
            return os.fsdecode(value)
        case datetime():
            return datetime.combine(value, value.timetz())
        case date():
            return date(value.year, value.month, value.day)
        case timedelta():
            return timedelta(value.days, value.seconds, value.microseconds)
        case str():
            return str.__str__(value)
        case int() if type(value) is not bool:
            return int(value)
        case float():
            return float(value)
        case Mapping():
            return dict(value)
        case range() | deque() | KeysView() | ValuesView() | ItemsView():
            return list(value)
    name = type(value).__name__
    raise Unstorable(f"it holds a value of type `{name}`; {_ADVICE.get(name, _USUAL_ADVICE)}")
