"""Turning params into plain JSON data, so that a graph reads back from the store as it was written."""

import os
import sys
from collections.abc import Callable, Mapping
from datetime import date, time
from enum import Enum
from typing import Any

from swale import limits
from swale.definition.faults import KeyPath, describe

Problems = list[tuple[KeyPath, str]]
"""Places within a value, each with the rest of a sentence about it."""

_LARGEST = sys.float_info.max
_BASES: tuple[tuple[Any, Callable[[Any], object]], ...] = (
    (Enum, lambda member: member.value),
    (date | time, lambda moment: moment.isoformat()),
    (os.PathLike, os.fsdecode),
    (str, str.__str__),
    (int, int),
    (float, float),
    (list | tuple, list),
    (Mapping, dict),
)


class _TooDeep(Exception):
    pass


def plain_table(table: Mapping[str, object]) -> tuple[dict[str, Any], Problems]:
    """A copy with dates, times and paths as text, and what in it JSON cannot hold, which becomes None."""
    problems: Problems = []
    copy: dict[str, Any] = {}
    for key, value in table.items():
        try:
            copy[key] = _plain(value, (key,), problems)
        except _TooDeep:
            problems.append(((key,), f"nests deeper than {limits.NESTING} levels, which is the limit"))
            copy[key] = None
    return copy, problems


def _plain(value: Any, path: KeyPath, problems: Problems) -> Any:
    kind = type(value)
    if kind is str:
        if value.isascii() or _is_unicode(value):
            return value
        problem = "is not valid Unicode"
    elif value is None or kind is bool:
        return value
    elif kind is int or kind is float:
        if -_LARGEST <= value <= _LARGEST:
            return value
        problem = f"must be a finite number, not {describe(value)}"
    elif kind is list or kind is dict:
        # This bounds the recursion, also for a value that contains itself.
        if len(path) > limits.NESTING:
            raise _TooDeep
        if kind is list:
            return [_plain(item, (*path, at), problems) for at, item in enumerate(value)]
        if all(isinstance(key, str) and _is_unicode(key) for key in value):
            return {str.__str__(key): _plain(item, (*path, key), problems) for key, item in value.items()}
        problem = "must have only strings as its keys"
    else:
        for base, simplify in _BASES:
            if isinstance(value, base):
                return _plain(simplify(value), path, problems)
        problem = f"must be text, a number, a boolean, a date, an array or a table, not {describe(value)}"
    problems.append((path, problem))
    return None


def _is_unicode(text: str) -> bool:
    """False for the lone surrogates that stand for stray bytes in arguments and the environment."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
