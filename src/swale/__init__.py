"""Scheduled, dependency-ordered asset graphs with partitions and backfills, and no platform to run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swale.client.client import Client as Client
    from swale.daemon import Daemon as Daemon
    from swale.dag.dag import Dag as Dag
    from swale.dag.result import NodeFailed as NodeFailed
    from swale.dag.result import Result as Result
    from swale.definition.graph import Graph as Graph
    from swale.definition.graph import Node as Node
    from swale.errors import DefinitionError as DefinitionError
    from swale.errors import NotFound as NotFound
    from swale.errors import PermanentError as PermanentError
    from swale.errors import Refused as Refused
    from swale.errors import Skip as Skip
    from swale.errors import StoreError as StoreError
    from swale.errors import SwaleError as SwaleError
    from swale.errors import UserError as UserError
    from swale.loading import load_path as load_path
    from swale.loading import load_str as load_str
    from swale.operators.attempt import Attempt as Attempt
    from swale.operators.operator import Operator as Operator
    from swale.operators.python.cancel import Cancelled as Cancelled
    from swale.operators.python.cancel import CancelToken as CancelToken
    from swale.operators.python.context import Context as Context
    from swale.operators.registry import OperatorSet as OperatorSet
    from swale.store.orders import BackfillOptions as BackfillOptions

__version__ = "0.1.0"

# Each name is imported when it is first used, so that a command or a worker pays only for what it needs.
_MODULES = {
    "client.client": ["Client"],
    "daemon": ["Daemon"],
    "dag.dag": ["Dag"],
    "dag.result": ["NodeFailed", "Result"],
    "definition.graph": ["Graph", "Node"],
    "errors": [
        "DefinitionError",
        "NotFound",
        "PermanentError",
        "Refused",
        "Skip",
        "StoreError",
        "SwaleError",
        "UserError",
    ],
    "loading": ["load_path", "load_str"],
    "operators.attempt": ["Attempt"],
    "operators.operator": ["Operator"],
    "operators.python.cancel": ["CancelToken", "Cancelled"],
    "operators.python.context": ["Context"],
    "operators.registry": ["OperatorSet"],
    "store.orders": ["BackfillOptions"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in ("backfill", "flow"):
            return import_module(f"swale.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'swale' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"swale.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
