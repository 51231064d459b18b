"""Tables in JSON values. A table is kept as a blob, and a marker stands where it was."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

KEY = "swale:table"
FOLDER = "tables"

_SIGN = f'"{KEY}"'.encode()
# Any program can print a marker, so a name counts only if it stays within the folder.
_NAME = re.compile(rf"{FOLDER}(/(?!\.\.?(?:/|\Z))[A-Za-z0-9_.-]+)+")


def blob_name(attempt: str, file: str) -> str:
    """The blob for a table of the attempt whose `Job.name` is given."""
    name = f"{FOLDER}/{attempt}/{file}"
    if not is_table(name):
        raise ValueError(f"`{file}` is not a name for a table: use letters, digits and `_-.`")
    return name


def is_table(name: object) -> bool:
    """Whether this is the name of a blob in the tables' folder."""
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def marker(name: str, rows: int) -> dict[str, Any]:
    """What stands in a value for the table in the blob `name`."""
    return {KEY: name, "rows": rows}


def is_marker(value: Any) -> bool:
    """Whether a value is a marker. What only resembles one is plain data."""
    return (
        isinstance(value, dict)
        and len(value) == 2
        and is_table(value.get(KEY))
        and type(value.get("rows")) is int
    )


def mentioned(data: bytes) -> bool:
    """Whether JSON may hold a marker. This is quick, and never wrong when it says no."""
    return _SIGN in data


def replace(value: Any, table: Callable[[str, int], Any]) -> Any:
    """Put `table(name, rows)` in place of each marker of a decoded value, which is changed."""
    root = [value]
    pending: list[Any] = [root]
    while pending:
        container = pending.pop()
        for key, part in container.items() if isinstance(container, dict) else enumerate(container):
            if is_marker(part):
                container[key] = table(part[KEY], part["rows"])
            elif isinstance(part, dict | list):
                pending.append(part)
    return root[0]


def names(data: bytes) -> list[str]:
    """The blobs that the markers in some JSON name."""
    found: dict[str, None] = {}
    if mentioned(data):
        replace(msgspec.json.decode(data), lambda name, _: found.setdefault(name))
    return list(found)


def with_paths(data: bytes, path: Callable[[str], object]) -> bytes:
    """The same JSON, with `{"path": path(name), "rows": …}` in place of each marker."""
    if not mentioned(data):
        return data
    value = replace(msgspec.json.decode(data), lambda name, rows: {"path": str(path(name)), "rows": rows})
    return msgspec.json.encode(value)
