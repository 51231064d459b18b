"""Annotations as contracts: JSON becomes the type that an annotation names, or is refused."""

import re
import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable
from datetime import datetime, timedelta
from types import FunctionType, SimpleNamespace, UnionType
from typing import Any, TypeAliasType, get_args, get_type_hints

import msgspec

from swale.definition.python.signature import Function, innermost
from swale.errors import UserError
from swale.operators import tables
from swale.operators.python import parquet

Load = Callable[[str, parquet.Kind | None], Any]
"""Gives the table that a marker names, as that kind or else as its own."""

_ANY_KEY = "[...]"
_KEPT = 10_000

_resolved: dict[tuple[Any, ...], Any] = {}


class Mismatch(UserError):
    """A value is not what its annotation says, or the annotation cannot be checked."""


def annotation_of(function: Function, name: str) -> Any:
    """The type of a parameter, or of `return`. It is `Any` if there is no annotation."""
    inner = innermost(function)
    if isinstance(inner, type):
        inner = inner.__init__ if name != "return" else None  # type: ignore[misc]
    if not isinstance(inner, FunctionType):
        return Any
    # An annotation that is not needed, such as that of `ctx`, may name what does not exist.
    annotation = get_annotations(inner, format=Format.FORWARDREF).get(name, Any)
    if annotation is Any or type(annotation) is type or annotation is None:
        return annotation
    key = annotation, id(inner.__globals__), inner.__type_params__
    try:
        return _resolved[key][0]
    except KeyError:
        if len(_resolved) >= _KEPT:
            _resolved.clear()
        resolved = _resolve(annotation, inner, name)
        # A notebook binds the same name to a new class whenever a cell is run again.
        if "__file__" in inner.__globals__:
            _resolved[key] = resolved, inner.__globals__
        return resolved
    except TypeError:  # It cannot be hashed.
        return _resolve(annotation, inner, name)


def decode(data: bytes, annotation: Any, load: Load, *, strict: bool = True) -> Any:
    """The JSON as a value of that type, with its tables. Unless `strict`, text may stand for a number."""
    value = msgspec.json.decode(data)
    if not tables.mentioned(data):
        return value if annotation is Any else _convert(value, annotation, strict)
    places: list[Table] = []

    def place(name: str, _: int) -> Table:
        places.append(Table(name, load))
        return places[-1]

    # The first conversion loads the tables whose kind the annotation names. The second has them all.
    _convert(tables.replace(value, place), annotation, strict)
    loaded = (place.load(None) for place in places)
    return _convert(tables.replace(msgspec.json.decode(data), lambda *_: next(loaded)), annotation, strict)


class Table:
    """Stands where a table will, until its kind is known. A mismatch shows this class's name."""

    def __init__(self, name: str, load: Load) -> None:
        self._name = name
        self._load = load
        self._table: Any = None

    def load(self, kind: parquet.Kind | None) -> Any:
        """The table, which is read once."""
        if self._table is None:
            self._table = self._load(self._name, kind)
        return self._table


def _resolve(annotation: Any, function: FunctionType, name: str) -> Any:
    try:
        holder = SimpleNamespace(__annotations__={name: annotation}, __type_params__=function.__type_params__)
        return get_type_hints(holder, function.__globals__, include_extras=True)[name]
    except Exception as error:
        written = get_annotations(function, format=Format.STRING)[name]
        raise Mismatch(
            f"the annotation `{written}` cannot be read ({error}): "
            "import or define its types at the top of the module, outside `if TYPE_CHECKING`"
        ) from None


def _convert(value: Any, annotation: Any, strict: bool) -> Any:
    try:
        return _converted(value, annotation, strict)
    except msgspec.ValidationError as error:
        message = _with_keys(str(error), value, annotation, strict)
        raise Mismatch(message[0].lower() + message[1:]) from None
    except RecursionError:
        raise Mismatch("msgspec cannot check a `type` that contains itself: use a dataclass") from None
    except (TypeError, NameError) as error:
        if isinstance(annotation, TypeAliasType) and isinstance(error, TypeError):
            return _convert(value, annotation.__value__, strict)
        if not isinstance(annotation, UnionType):
            raise Mismatch(f"msgspec cannot check the annotation: {error}") from None
    # msgspec takes only the unions whose members look different in JSON.
    reasons = []
    for member in get_args(annotation):
        try:
            return _convert(value, member, strict)
        except Mismatch as error:
            reasons.append(str(error))
    raise Mismatch("; or ".join(reasons))


def _converted(value: Any, annotation: Any, strict: bool) -> Any:
    return msgspec.convert(value, annotation, strict=strict, str_keys=True, dec_hook=_custom)


def _custom(annotation: Any, value: Any) -> Any:
    """A value of a type that msgspec does not know. msgspec then checks that it is an instance."""
    kind = parquet.kind_of(annotation)
    if kind is not None:
        table = value.load(kind) if isinstance(value, Table) else value
        if (found := parquet.kind_of(type(table))) not in (kind, None):
            raise TypeError(f"Expected a table of {kind}, got one of {found}")
        return table
    return _scalar(annotation, value) if isinstance(annotation, type) else value


def _scalar(annotation: Any, value: Any) -> Any:
    numpy, pandas, pathlib = map(sys.modules.get, ("numpy", "pandas", "pathlib"))
    if pathlib and issubclass(annotation, pathlib.PurePath):
        return annotation(msgspec.convert(value, str))
    if pandas and annotation in (pandas.Timestamp, pandas.Timedelta):
        return annotation(msgspec.convert(value, datetime if annotation is pandas.Timestamp else timedelta))
    if numpy and issubclass(annotation, numpy.generic):
        plain = {"b": bool, "i": int, "u": int, "f": float}.get(numpy.dtype(annotation).kind, str)
        return annotation(msgspec.convert(value, plain))
    return value


def _with_keys(message: str, value: Any, annotation: Any, strict: bool) -> str:
    """msgspec does not say which key of a dict is at fault. Halving the dict, which is changed, finds it."""
    what, at, path = message.rpartition(" - at `$")
    if _ANY_KEY not in path:
        return message

    def still_fails() -> bool:
        try:
            _converted(value, annotation, strict)
        except msgspec.ValidationError as error:
            return str(error) == message
        return False

    part, named = value, ""
    for step in re.findall(r"\[[^]]*]|\.[^.[`]+", path):
        key: Any = step[1:] if step[0] == "." else step[1:-1]
        if step == _ANY_KEY and isinstance(part, dict):
            suspects = list(part.items())
            while len(suspects) > 1:
                first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
                part.clear()
                part.update(first)
                suspects = first if still_fails() else second
            part.clear()
            part.update(suspects)
            key = suspects[0][0]
            step = f"[{msgspec.json.encode(key).decode()}]"
        try:
            part = part[int(key) if isinstance(part, list) else key]
        except LookupError, TypeError, ValueError:  # A field's own name has a dot or a bracket.
            return message
        named += step
    return f"{what}{at}{named}`"
