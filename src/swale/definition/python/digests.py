"""Digests of the code that a Python node's result depends on.

That is the function, the values that it captured, the rest of its file apart from other nodes' functions,
and the project's modules that those import. No path is part of a digest, so a project can move.
"""

import ast
import dataclasses
import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterable
from datetime import date, time, timedelta
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from swale.definition.python.modules import UNREADABLE, Modules, combined
from swale.definition.python.outline import Outline, Part, params_read
from swale.definition.python.project import is_library
from swale.definition.python.signature import Function, innermost

_SCALARS = frozenset({str, bytes, bool, float, complex, type(None), range})
_PRINTABLE = (date, time, timedelta, Number, UUID, PurePath, Enum, bytearray)
_DEEPEST = 50


class _Code(NamedTuple):
    digest: str
    tree: ast.AST | None = None


class FunctionDigests:
    """Digests of the functions of one graph. Each file, piece of code and captured object is read once."""

    def __init__(self, functions: Iterable[Function], beside: str) -> None:
        self._modules = Modules(beside)
        self._nodes: defaultdict[str, set[tuple[str, int]]] = defaultdict(set)
        codes = (getattr(innermost(function), "__code__", None) for function in functions)
        for code in {id(code): code for code in codes if code}.values():
            self._nodes[code.co_filename].add((code.co_name, code.co_firstlineno))
        self._files: dict[str, _File | None] = {}
        self._codes: dict[int, _Code] = {}
        self._params: dict[int, frozenset[str] | None] = {}
        # Holding an object keeps its id from being given to another.
        self._objects: dict[int, tuple[object, str]] = {}

    def of(self, function: Function) -> str:
        """The function's digest."""
        return self._describe(function, 0)

    def params_read(self, function: Function) -> frozenset[str] | None:
        """The graph params that it reads through `ctx`, or None if it may read any."""
        if type(function) is not FunctionType or hasattr(function, "__wrapped__"):
            return None
        code = function.__code__
        if id(code) not in self._params:
            tree = self._code(code).tree
            self._params[id(code)] = params_read(tree) if tree else None
        return self._params[id(code)]

    def _describe(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind is int:
            return hex(value)
        if kind in _SCALARS:
            return ascii(value)
        if known := self._objects.get(id(value)):
            return known[1]
        # What stands for the value within itself, and for all that lies too deep.
        self._objects[id(value)] = value, kind.__name__
        if depth < _DEEPEST:
            self._objects[id(value)] = value, combined(kind.__name__, *self._contents(value, depth + 1))
        return self._objects[id(value)][1]

    def _contents(self, value: Any, depth: int) -> list[str]:
        if isinstance(value, FunctionType):
            captured = _captured(value)
            return [self._code(value.__code__).digest, *[self._describe(held, depth) for held in captured]]
        if isinstance(value, set | frozenset):
            return sorted(self._describe(held, depth) for held in value)
        if isinstance(value, _PRINTABLE):
            return [ascii(value)]
        return [self._describe(held, depth) for held in self._held(value)]

    def _held(self, value: Any) -> Iterable[Any]:
        """What an object is made of. A library's object, such as a connection, counts by its type alone."""
        if isinstance(value, list | tuple | deque):
            return value
        if isinstance(value, str):
            return (str.__str__(value),)
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, dict):
            return [half for pair in value.items() for half in pair]
        if isinstance(value, partial):
            return value.func, *value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, ModuleType | type):
            file = _project_file(value.__name__ if isinstance(value, ModuleType) else value.__module__)
            return value.__name__, file and self._file_digest(file)
        if isinstance(value, msgspec.Struct):
            return msgspec.structs.astuple(value)
        state: object = {}
        if dataclasses.is_dataclass(value):
            state = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        elif isinstance(value, SimpleNamespace) or _project_file(type(value).__module__):
            state = object.__getstate__(value) or {}  # Its `__dict__` and its slots.
        if callable(value):
            inner = innermost(value)
            return state, inner if inner is not value else getattr(value, "__name__", None)
        return (state,)

    def _file(self, path: str) -> _File | None:
        if path not in self._files:
            nodes = self._nodes[path]
            try:
                outline = Outline(self._modules.source(path), lambda tree, _: _identity(tree) in nodes)
            except UNREADABLE:
                self._files[path] = None
            else:
                self._files[path] = _File(outline)
        return self._files[path]

    def _file_digest(self, path: str) -> str | None:
        file = self._file(path)
        return None if file is None else self._modules.digest(path, file.shared)

    def _code(self, code: CodeType) -> _Code:
        if id(code) not in self._codes:
            self._codes[id(code)] = self._read(code)
        return self._codes[id(code)]

    def _read(self, code: CodeType) -> _Code:
        path = code.co_filename
        if is_library(path) and path not in self._nodes:
            return _Code(code.co_qualname)
        file = self._file(path) if os.path.isfile(path) else None
        if file is None:
            return _Code(_compiled(code))
        own = file.function(code)
        if own is None:  # A helper, and so a part of the rest.
            return _Code(combined(code.co_qualname, self._modules.digest(path, file.shared)))
        used = file.outline.reach(own.mentions)
        return _Code(self._modules.digest(path, [own, *used, *file.shared]), own.tree)


class _File:
    """An outline whose functions can be looked up by their code."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.shared = [outline.rest, *outline.reach(outline.rest.calls)]
        self._functions: defaultdict[tuple[str, int], list[Part]] = defaultdict(list)
        for part in outline.functions:
            self._functions[_identity(part.tree)].append(part)

    def function(self, code: CodeType) -> Part | None:
        candidates = self._functions.get((code.co_name, code.co_firstlineno), [])
        if len(candidates) > 1:  # Lambdas on one line.
            spans = set(code.co_positions())
            candidates = [part for part in candidates if _spans(part.tree) & spans] or candidates
        return candidates[0] if candidates else None


def _identity(tree: Any) -> tuple[str, int]:
    """The name and first line that the function's code object has."""
    if isinstance(tree, ast.Lambda):
        return "<lambda>", tree.lineno
    return tree.name, (tree.decorator_list or [tree])[0].lineno


def _spans(tree: ast.AST) -> set[tuple[int | None, ...]]:
    expressions = (node for node in ast.walk(tree) if isinstance(node, ast.expr))
    return {(node.lineno, node.end_lineno, node.col_offset, node.end_col_offset) for node in expressions}


def _captured(function: FunctionType) -> list[Any]:
    captured = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        try:
            captured.append(cell.cell_contents)
        except ValueError:  # The variable was never assigned.
            captured.append(None)
    return captured


def _compiled(code: CodeType) -> str:
    """A digest of code that has no source file, as in a notebook."""
    constants = (
        _compiled(value) if isinstance(value, CodeType) else ascii(value) for value in code.co_consts
    )
    return combined(code.co_code.hex(), *code.co_names, *constants)


def _project_file(module: str) -> str | None:
    file: str | None = getattr(sys.modules.get(module), "__file__", None)
    return file if file and not is_library(file) else None
