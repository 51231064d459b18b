"""Declaring a graph in Python. Every worker does this again, so all that can wait is left to `document`."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FrameType, ModuleType
from typing import Any, ClassVar, Self, Unpack, overload

import msgspec

from swale.definition.python.acyclic import Acyclic
from swale.definition.python.declared import GraphKeywords, NodeKeywords, NodeName
from swale.definition.python.signature import CONTEXT, ITEM, Function, Signature, signature_of
from swale.errors import DefinitionError, Fault, did_you_mean
from swale.limits import NODES

_SHOWN_OF_CYCLE = 20


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where something was declared. Finding a line takes as long as the code before it, so that waits."""

    code: CodeType
    offset: int

    def fault(self, message: str) -> Fault:
        """A fault at this place."""
        return self.faults([(self, message)])[0]

    @staticmethod
    def faults(problems: list[tuple[Origin, str]]) -> list[Fault]:
        """A fault for each message, at its place."""
        codes = {id(origin.code): origin.code for origin, _ in problems}
        lines = {key: [line for line, *_ in code.co_positions()] for key, code in codes.items()}
        # An instruction takes two bytes.
        return [Fault(text, at.code.co_filename, lines[id(at.code)][at.offset // 2]) for at, text in problems]


class Declaration(msgspec.Struct):
    """A node as it was given, and the upstreams that `add_edge` has given it since."""

    name: str
    function: Function | None
    keys: dict[str, Any]
    origin: Origin
    edges: list[str]

    def parameters(self, signature: Signature) -> list[str]:
        """Those of its function's parameters that could name a node."""
        taken = (CONTEXT, ITEM) if self.keys.get("each") is not None else (CONTEXT,)
        return [name for name in signature.names if name not in taken]


class Builder:
    """The nodes and edges of a graph, in the order in which they were declared."""

    keeps_edges: ClassVar[bool] = True
    """A worker clears this while it imports a definition, of which it needs the functions alone."""

    def __init__(self, name: str = "dag", **keys: Unpack[GraphKeywords]) -> None:
        caller = sys._getframe(1)
        self.name = name
        self.keys: dict[str, Any] = dict(keys)
        self.origin = _origin(caller)
        file = caller.f_globals.get("__file__")
        self.file: str | None = file and os.path.abspath(file)
        """The module that declared it, where a worker would look for it."""
        self.declarations: dict[str, Declaration] = {}
        self._names: dict[int, str | None] = {}
        self._unlinked: list[Declaration] = []
        self._links = _Links()

    def __contains__(self, name: object) -> bool:
        return name in self.declarations

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {len(self.declarations)} nodes>"

    @overload
    def asset[F: Function](self, fn: F, /) -> F: ...
    @overload
    def asset[F: Function](
        self, /, *, name: str | None = None, **keys: Unpack[NodeKeywords]
    ) -> Callable[[F], F]: ...
    def asset(self, fn: Any = None, /, *, name: str | None = None, **keys: Any) -> Any:
        """Make the function an asset node, which produces the asset of its name. It stays as it is."""
        return self._decorate(fn, name, keys, _origin(sys._getframe(1)), produces=True)

    @overload
    def task[F: Function](self, fn: F, /) -> F: ...
    @overload
    def task[F: Function](
        self, /, *, name: str | None = None, **keys: Unpack[NodeKeywords]
    ) -> Callable[[F], F]: ...
    def task(self, fn: Any = None, /, *, name: str | None = None, **keys: Any) -> Any:
        """Make the function a task node. It stays as it is."""
        return self._decorate(fn, name, keys, _origin(sys._getframe(1)), produces=False)

    def add_node(
        self,
        name: str,
        fn: Function | None = None,
        *,
        operator: str | None = None,
        params: Mapping[str, Any] | None = None,
        **keys: Unpack[NodeKeywords],
    ) -> Self:
        """Add a node that calls `fn`, or one of another `operator`. With `produces` it is an asset node."""
        given: dict[str, Any] = keys  # type: ignore[assignment]
        if operator is not None:
            given["operator"] = operator
        if params is not None:
            given["params"] = dict(params)
        self._add(name, fn, given, _origin(sys._getframe(1)))
        return self

    def add_edge(self, upstream: NodeName, node: NodeName) -> Self:
        """Have `node` wait for `upstream` and read its output. An edge that closes a cycle is refused."""
        if not self.keeps_edges:
            return self
        source, target = self.name_of(upstream), self.name_of(node)
        if source is None or target is None:
            raise _refusal(f"`add_edge` refers to {self.unknown(node if source else upstream)}")
        for declaration in self._unlinked:
            self._links.declare(declaration, self.name_of)
        self._unlinked.clear()
        if cycle := self._links.acyclic.link(source, target):
            if len(cycle) > _SHOWN_OF_CYCLE:
                half = _SHOWN_OF_CYCLE // 2
                cycle[half:-half] = [f"({len(cycle) - _SHOWN_OF_CYCLE} more)"]
            raise _refusal(f"the edge `{source}` -> `{target}` would close a cycle: {' -> '.join(cycle)}")
        self.declarations[target].edges.append(source)
        return self

    def function(self, name: str) -> Function | None:
        """The function of a node, if there is such a node and it has one."""
        declaration = self.declarations.get(name)
        return None if declaration is None else declaration.function

    def name_of(self, node: object) -> str | None:
        """The node that a name or a function stands for."""
        if isinstance(node, str):
            return node if node in self.declarations else None
        return self._names.get(id(node))

    def unknown(self, node: object) -> str:
        """How a message goes on about something that stands for no node."""
        if isinstance(node, str):
            return f"unknown node `{node}`{did_you_mean(node, self.declarations)}"
        shown = getattr(node, "__name__", type(node).__name__)
        if id(node) in self._names:
            return f"`{shown}`, the function of several nodes: give the name of one"
        return f"`{shown}`, which is neither the name nor the function of a node of `{self.name}`"

    def _decorate(self, fn: Any, name: Any, keys: dict[str, Any], origin: Origin, *, produces: bool) -> Any:
        def decorate(function: Any) -> Any:
            own = getattr(function, "__name__", None) if name is None else name
            if own is None:
                problem = "the decorator takes keywords only, and a callable without a name needs `name=`"
                raise DefinitionError([origin.fault(problem)])
            self._add(own, function, {"produces": own, **keys} if produces else dict(keys), origin)
            return function

        return decorate if fn is None else decorate(fn)

    def _add(self, name: str, function: Function | None, keys: dict[str, Any], origin: Origin) -> None:
        if problem := self._problem(name, function, keys):
            raise DefinitionError([origin.fault(problem)])
        declaration = self.declarations[name] = Declaration(name, function, keys, origin, [])
        self._unlinked.append(declaration)
        if function is not None:
            self._names[id(function)] = None if id(function) in self._names else name

    def _problem(self, name: object, function: object, keys: dict[str, Any]) -> str | None:
        if not isinstance(name, str):
            return f"a node's name is text, not of type `{type(name).__name__}`: write `add_node(name, fn)`"
        if name in self.declarations:
            first = self.declarations[name].origin.fault("")
            return f"node `{name}` is defined more than once: first on line {first.line} of {first.file}"
        if len(self.declarations) >= NODES:
            from swale.definition.shapes import TOO_MANY_NODES

            return TOO_MANY_NODES
        if function is None:
            return None if "operator" in keys else f"node `{name}`: give it a function, or an `operator`"
        if not callable(function):
            return f"node `{name}`: a `{type(function).__name__}` cannot be called: give the function itself"
        if "params" in keys or keys.get("operator", "python") != "python":
            return f"node `{name}`: a function takes no `operator` or `params`; bind values with a `partial`"
        return None


class _Links:
    """The edges that `add_edge` has to reckon with, those that parameters and keys declare included."""

    def __init__(self) -> None:
        self.acyclic = Acyclic()
        # A node is wanted by its name, and the producer of an asset by a tuple of the asset's.
        self._known: dict[object, str] = {}
        self._wanted_by: defaultdict[object, list[str]] = defaultdict(list)

    def declare(self, declaration: Declaration, name_of: Callable[[object], str | None]) -> None:
        """A cycle among these edges alone is passed over here, and is a fault once the graph is checked."""
        name, function, keys = declaration.name, declaration.function, declaration.keys
        wanted: list[object] = [] if function is None else [*declaration.parameters(signature_of(function))]
        offered: list[object] = [name]
        if keys:
            for key in ("after", "each", "consumes", "checks"):
                for other in _references(keys.get(key) if key != "each" else [keys.get(key)]):
                    by_asset = isinstance(other, str) and key in ("consumes", "checks")
                    wanted.append(
                        (other,) if by_asset else other if isinstance(other, str) else name_of(other)
                    )
            offered += [(asset,) for asset in _references(keys.get("produces"))]
        for offer in offered:
            self._known[offer] = name
            for dependent in self._wanted_by.pop(offer, ()):
                self.acyclic.link(name, dependent)
        for want in wanted:
            if want in self._known:
                self.acyclic.link(self._known[want], name)
            else:
                self._wanted_by[want].append(name)


def dags_in(module: ModuleType) -> dict[str, Builder]:
    """The graphs at the top level of a module, each under the first name that it has there."""
    found: dict[int, tuple[str, Builder]] = {}
    for name, value in list(vars(module).items()):
        if issubclass(type(value), Builder):
            found.setdefault(id(value), (name, value))
    return dict(found.values())


def _references(value: object) -> Iterator[object]:
    entries = value if isinstance(value, list | tuple) else (value,)
    return (entry for entry in entries if isinstance(entry, str) or callable(entry))


def _origin(frame: FrameType) -> Origin:
    return Origin(frame.f_code, frame.f_lasti)


def _refusal(message: str) -> DefinitionError:
    """An error at the line that called the caller."""
    return DefinitionError([_origin(sys._getframe(2)).fault(message)])
