"""Loading a definition, from a file or from text, into a checked graph."""

import os
import re

from swale.definition.graph import Graph
from swale.definition.toml_file import load_toml_file, load_toml_text
from swale.operators.registry import OperatorSet


def load_path(path: str | os.PathLike[str], operators: OperatorSet | None = None) -> Graph:
    """The graph of a TOML file, or of a `Dag` in `file.py` or `file.py:name`.

    Raises `DefinitionError` with every fault.
    """
    file = os.fspath(path)
    if re.search(r"(?i)\.py(:\w+)?\Z", file):
        from swale.definition.python_file import load_python

        return load_python(file, _or_builtin(operators))
    return load_toml_file(file, _or_builtin(operators))


def load_str(text: str, operators: OperatorSet | None = None) -> Graph:
    """The graph of TOML text. Raises `DefinitionError` with every fault."""
    return load_toml_text(text, _or_builtin(operators))


def _or_builtin(operators: OperatorSet | None) -> OperatorSet:
    return OperatorSet.builtin() if operators is None else operators
