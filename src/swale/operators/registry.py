"""The operators that a definition may name."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any, Self

import msgspec

from swale.errors import NotFound, UserError, did_you_mean
from swale.operators.operator import Operator, ParamFault
from swale.operators.params import ParamsReader

ENTRY_POINTS = "swale.operators"

_BUILT_IN = {
    "shell": ("swale.operators.shell", "ShellOperator"),
    "subprocess": ("swale.operators.subprocess", "SubprocessOperator"),
    "http": ("swale.operators.http", "HttpOperator"),
    "object_exists": ("swale.operators.object_exists", "ObjectExistsOperator"),
    "python": ("swale.operators.python.operator", "PythonOperator"),
}


class OperatorSet:
    """Operators by name. Each is imported when it is first used. A set serves one engine at a time."""

    def __init__(self) -> None:
        self._sources: dict[str, Callable[[], Any]] = {}
        self._loaded: dict[str, tuple[Operator[Any], ParamsReader]] = {}
        self._undiscovered = False

    @classmethod
    def builtin(cls) -> Self:
        """The built-in operators, and those that installed packages offer under `swale.operators`."""
        operators = cls()
        operators._sources = {name: partial(_imported, *where) for name, where in _BUILT_IN.items()}
        operators._undiscovered = True
        return operators

    def add(self, name: str, operator: Operator[Any] | type[Operator[Any]]) -> Self:
        """Offer an operator under `name`, in place of any that has that name."""
        self._loaded[name] = _prepared(name, operator)
        self._sources[name] = lambda: operator
        return self

    def __contains__(self, name: object) -> bool:
        return name in self._sources or name in self._discovered()

    def __iter__(self) -> Iterator[str]:
        return iter(self._discovered())

    def check(self, name: str, params: Mapping[str, Any]) -> list[ParamFault]:
        """Everything that is wrong with a node's params. An operator that does not load is a fault too."""
        try:
            operator, reader = self.find(name)
            typed, faults = reader.examine(params)
            if typed is not None:
                faults += operator.check(typed)
        except UserError as error:
            return [((), str(error))]
        except Exception as error:
            return [((), f"operator `{name}` failed to check them: {error!r}")]
        return faults

    def code(self, name: str, params: Mapping[str, Any], beside: str) -> str:
        """A digest of the code that a node runs, or nothing. Its params must have passed `check`."""
        operator, reader = self.find(name)
        if type(operator).code is Operator.code:
            return ""
        return operator.code(reader.read(params), beside)

    def params_type(self, name: str) -> type[msgspec.Struct]:
        """The Struct that an operator's params convert to."""
        return self.find(name)[1].type

    def find(self, name: str) -> tuple[Operator[Any], ParamsReader]:
        """An operator, and what gives its params their type."""
        return self._loaded.get(name) or self._load(name)

    def loaded(self) -> list[Operator[Any]]:
        """The operators that have been used so far."""
        return [operator for operator, _ in self._loaded.values()]

    def _load(self, name: str) -> tuple[Operator[Any], ParamsReader]:
        if name not in self:
            hint = did_you_mean(name, self) or "; install the package that offers it where the node runs"
            raise NotFound(f"unknown operator `{name}`{hint}")
        try:
            self._loaded[name] = _prepared(name, self._sources[name]())
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"operator `{name}` does not load: {error!r}") from error
        return self._loaded[name]

    def _discovered(self) -> Mapping[str, object]:
        if self._undiscovered:
            from importlib.metadata import entry_points

            for point in entry_points(group=ENTRY_POINTS):
                self._sources.setdefault(point.name, point.load)
            self._undiscovered = False
        return self._sources


def _imported(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _prepared(name: str, offered: Any) -> tuple[Operator[Any], ParamsReader]:
    operator = offered() if isinstance(offered, type) else offered
    if not isinstance(operator, Operator):
        raise UserError(f"operator `{name}` is {offered!r}, which does not derive from `Operator`")
    params = getattr(operator, "Params", None)
    if not (isinstance(params, type) and issubclass(params, msgspec.Struct)):
        raise UserError(f"operator `{name}` needs a `Params` attribute that is a `msgspec.Struct` type")
    return operator, ParamsReader(params)
