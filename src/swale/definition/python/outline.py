"""What a Python file means, part by part, without running it.

Comments, layout, docstrings, the `__main__` block and the calls that declare the graph are left out.
"""

import ast
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from swale.definition.python.signature import CONTEXT

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_DECORATORS = frozenset({"asset", "task"})
_DECLARATIONS = _DECORATORS | {"add_node", "add_edge"}
_MAIN_BLOCK = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)
_LEAVES = frozenset({str, int, type(None)})
# The kinds that `_instead` and `_note` have a case for. Trying every case on every node is slow.
_FUNCTIONS = frozenset({ast.FunctionDef, ast.AsyncFunctionDef})
_MAY_BE_LEFT_OUT = _FUNCTIONS | {ast.Lambda, ast.Expr, ast.If, ast.Assign, ast.AnnAssign, ast.Call}
_NOTED = _FUNCTIONS | {ast.ClassDef, ast.arg, ast.Call, ast.alias, ast.Import, ast.ImportFrom}


@dataclass(slots=True)
class Part:
    """One function, or all of a file but the functions that were set apart."""

    tree: ast.AST
    digest: str = ""
    imports: set[tuple[int, str]] = field(default_factory=set)
    """The number of leading dots and the dotted name of all that may be a module."""
    reads: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)

    @property
    def mentions(self) -> set[str]:
        """The names that a function takes from around it."""
        return self.reads - self.binds


class Outline:
    """A file, as the functions that `apart` picks and the rest. Raises what `ast.parse` raises."""

    def __init__(self, source: bytes, apart: Callable[[Definition, bool], bool]) -> None:
        """`apart` is asked of each function, and told whether it stands at the top of the file."""
        module = ast.parse(source)
        self._top = {id(statement) for statement in module.body}
        self._dags = {"dag"}
        """The names that hold a `Dag`: the usual one, which may be imported, and those given one."""
        self._apart = apart
        self.functions: list[Part] = []
        self.rest = self._read(Part(module))
        for function in self.functions:
            self._read(function)
        self.by_name = {
            part.tree.name: part
            for part in self.functions
            if id(part.tree) in self._top and isinstance(part.tree, ast.FunctionDef | ast.AsyncFunctionDef)
        }

    def reach(self, names: Iterable[str]) -> list[Part]:
        """The functions set apart that have one of these names, and those that they mention in turn."""
        found = {name for name in names if name in self.by_name}
        queue = list(found)
        for name in queue:
            more = (self.by_name[name].mentions & self.by_name.keys()) - found
            found |= more
            queue += more
        return [self.by_name[name] for name in sorted(found)]

    def _read(self, part: Part) -> Part:
        """Fill in the part. Empty fields leave no trace, so a newer Python's added ones change nothing."""
        words: list[str] = []
        stack: list[Any] = [part.tree]
        while stack:
            node = stack.pop()
            kind = type(node)
            if kind in _LEAVES:
                words.append(str(node))
            elif kind is ast.Constant or kind is ast.MatchSingleton:
                words.append(hex(node.value) if type(node.value) is int else ascii(node.value))
            elif kind is ast.Name:
                words.append(f"${node.id}")
                (part.reads if type(node.ctx) is ast.Load else part.binds).add(node.id)
            elif kind in _MAY_BE_LEFT_OUT and (instead := self._instead(node, part)) is not None:
                stack += instead
            else:
                if kind in _NOTED:
                    _note(node, part)
                words.append(f"({kind.__name__}")
                stack.append(")")
                for name in node._fields:
                    value = getattr(node, name, None)
                    if name == "decorator_list":
                        value = [decorator for decorator in value or () if not _declares_node(decorator)]
                    if value:
                        stack += reversed(value) if type(value) is list else (value,)
                        stack.append(f".{name}")
        part.digest = hashlib.sha256("\0".join(words).encode()).hexdigest()
        return part

    def _instead(self, node: ast.AST, part: Part) -> list[Any] | None:
        """What is read in place of a node that is left out, or None to read the node itself."""
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() if node is not part.tree:
                if isinstance(part.tree, ast.Module) and self._apart(node, id(node) in self._top):
                    self.functions.append(Part(node))
                    return []
            case ast.Expr(ast.Constant(str())):
                return []
            case ast.Expr(ast.Call() as call):
                return [call]
            case ast.If(test, _, []) if id(node) in self._top and ast.dump(test) == _MAIN_BLOCK:
                return []
            case ast.Assign(_, ast.Call() as call) | ast.AnnAssign(_, _, ast.Call() as call):
                if (kept := self._declaration(call)) is not None:
                    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                    self._dags.update(target.id for target in targets if isinstance(target, ast.Name))
                return kept
            case ast.Call():
                return self._declaration(node)
        return None

    def _declaration(self, call: ast.expr) -> list[Any] | None:
        """If this is a chain of calls that declares a graph, those of its arguments that make functions."""
        given: list[ast.expr] = []
        while isinstance(call, ast.Call) and isinstance(callee := call.func, ast.Attribute):
            if callee.attr not in _DECLARATIONS:
                break
            given += [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg == "fn")]
            call = callee.value
        match call:
            case ast.Call(ast.Name("Dag") | ast.Attribute(_, "Dag")):
                pass
            case ast.Name(name) if name in self._dags:
                pass
            case _:
                return None
        return [argument for argument in given if isinstance(argument, ast.Call | ast.Lambda)]


def params_read(function: ast.AST) -> frozenset[str] | None:
    """The graph params that a function reads through its context, or None if it may read any."""
    parents = {child: parent for parent in ast.walk(function) for child in ast.iter_child_nodes(parent)}
    names = set()
    for node, use in parents.items():
        if not isinstance(node, ast.Name) or node.id != CONTEXT:
            continue
        if not isinstance(use, ast.Attribute):
            return None
        if use.attr != "params":
            continue
        match parents[use], parents.get(parents[use]):
            case (ast.Subscript(_, ast.Constant(str(name))), _) | (
                ast.Attribute(_, "get"),
                ast.Call(_, [ast.Constant(str(name)), *_]),
            ):
                names.add(name)
            case _:
                return None
    return frozenset(names)


def _note(node: ast.AST, part: Part) -> None:
    match node:
        case ast.arg(name):
            part.binds.add(name)
        case ast.Call(ast.Name(name)):
            part.calls.add(name)
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) if node is not part.tree:
            part.binds.add(name)
        case ast.alias(name, alias):
            part.binds.add(alias or name.partition(".")[0])
        case ast.Import(aliases):
            part.imports.update((0, alias.name) for alias in aliases)
        case ast.ImportFrom(module, aliases, level):
            part.imports.update((level, f"{module}.{a.name}" if module else a.name) for a in aliases)


def _declares_node(decorator: ast.expr) -> bool:
    callee = decorator.func if isinstance(decorator, ast.Call) else decorator
    return isinstance(callee, ast.Attribute) and callee.attr in _DECORATORS
