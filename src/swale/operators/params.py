"""Gives a node's params their operator's type, or finds everything that is wrong with them."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from types import UnionType
from typing import Annotated, Any, get_args, get_origin

import msgspec

from swale.errors import UserError, did_you_mean
from swale.operators.operator import ParamFault, Seconds
from swale.periods.durations import parse_duration

_Path = tuple[str | int, ...]

# From msgspec's names for types to those of a definition file.
_WORDS = {
    "str": "a string",
    "int": "an integer",
    "float": "a number",
    "bool": "true or false",
    "array": "an array",
    "object": "a table",
}


class ParamsReader:
    """Reads params as one Struct type. A key that the type lacks is a fault."""

    def __init__(self, kind: type[msgspec.Struct]) -> None:
        self.type = kind
        self._keys = frozenset(kind.__struct_encode_fields__)

    def read(self, params: Mapping[str, Any]) -> Any:
        """The typed form of params that were checked."""
        try:
            return msgspec.convert(params, self.type, dec_hook=_custom)
        except msgspec.ValidationError as error:
            raise UserError(f"the node's params do not fit its operator: {error}") from error

    def examine(self, params: Mapping[str, Any]) -> tuple[Any, list[ParamFault]]:
        """The typed form of the keys that are right, or None if they are too few; and every fault."""
        try:
            typed = self.read(params)
        except UserError:
            typed = None
        if typed is not None and self._keys.issuperset(params):
            return typed, []
        faults = _faults(params, self.type, ())
        wrong = {path[0] for path, _ in faults if path}
        try:
            return self.read({key: value for key, value in params.items() if key not in wrong}), faults
        except UserError:
            return None, faults


def _custom(kind: type, value: Any) -> Any:
    if kind is not Seconds:
        raise TypeError(f"a definition cannot give a value of type `{kind.__name__}`")
    if not isinstance(value, str):
        raise TypeError('expected a duration in quotes, such as "30s" or "5m"')
    return _seconds(value)


@lru_cache(maxsize=256)
def _seconds(text: str) -> Seconds:
    try:
        return Seconds(parse_duration(text))
    except UserError as error:
        raise ValueError(str(error)) from error


def _faults(value: Any, kind: Any, path: _Path) -> list[ParamFault]:
    """msgspec stops at its first fault, so the parts of a value are tried one by one, down its type."""
    bare = _bare(kind)
    origin, arguments = get_origin(bare), get_args(bare)
    is_struct = isinstance(bare, type) and issubclass(bare, msgspec.Struct)
    try:
        msgspec.convert(value, kind, dec_hook=_custom)
    except msgspec.ValidationError as error:
        whole = [(path, _reworded(str(error)))]
    else:
        whole = []
    if is_struct and isinstance(value, Mapping):
        return _table_faults(value, bare, path) or whole
    if whole and origin is dict and isinstance(value, Mapping):
        parts = [(key, part, arguments[1]) for key, part in value.items()]
    elif whole and (origin is list or arguments[1:] == (...,)) and isinstance(value, list | tuple):
        parts = [(index, part, arguments[0]) for index, part in enumerate(value)]
    else:
        return whole
    return [fault for step, part, inner in parts for fault in _faults(part, inner, (*path, step))] or whole


def _table_faults(table: Mapping[str, Any], kind: type[msgspec.Struct], path: _Path) -> list[ParamFault]:
    fields = _fields(kind)
    faults: list[ParamFault] = []
    for key, value in table.items():
        if key in fields:
            faults += _faults(value, fields[key].type, (*path, key))
        elif key != kind.__struct_config__.tag_field:
            known = f"; the keys are {', '.join(f'`{name}`' for name in fields)}" if fields else ""
            faults.append(((*path, key), f"unknown key `{key}`{did_you_mean(str(key), fields) or known}"))
    faults += [
        (path, f"`{key}` is required") for key, field in fields.items() if field.required and key not in table
    ]
    return faults


@cache
def _fields(kind: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


def _bare(kind: Any) -> Any:
    """The type without `Annotated` and `| None`."""
    if get_origin(kind) is Annotated:
        return _bare(get_args(kind)[0])
    if isinstance(kind, UnionType):
        others = [member for member in get_args(kind) if member is not type(None)]
        return _bare(others[0]) if len(others) == 1 else kind
    return kind


def _reworded(message: str) -> str:
    if message.startswith("Expected "):
        return "e" + re.sub(r"`(\w+)(?: \| null)?`", lambda kind: _WORDS.get(kind[1], kind[0]), message[1:])
    return message
