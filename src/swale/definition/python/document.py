"""From what a `Dag` declares to the document that a TOML file would give, and so to a checked graph."""

import os
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from swale.definition.building import build_graph, collector_paused
from swale.definition.faults import Faults, KeyPath
from swale.definition.graph import Graph
from swale.definition.nodes import Operators
from swale.definition.python.builder import Builder, Declaration, Origin
from swale.definition.python.signature import CONTEXT, DAG_PARAMS, Signature, innermost, signature_of
from swale.errors import DefinitionError, UserError

if TYPE_CHECKING:
    from swale.definition.python.digests import FunctionDigests


def durable_graph(dag: Builder, operators: Operators, file: str | None) -> Graph:
    """The graph to store, with the fingerprints of its code. Workers will import `file`."""
    from swale.definition.python.digests import FunctionDigests

    with collector_paused():
        functions = {
            name: node.function for name, node in dag.declarations.items() if node.function is not None
        }
        digests = FunctionDigests(functions.values(), os.path.dirname(os.path.abspath(file or "dag")))
        code = {name: digests.of(function) for name, function in functions.items()}
        document = _Document(dag, (), digests)
        # The same file can declare another graph each time, so it is the declarations that are hashed.
        return document.build(dag.keys, operators, file, repr((dag.name, dag.keys, document.nodes)), code)


def transient_graph(
    dag: Builder, operators: Operators, keys: Mapping[str, Any], given: Collection[str]
) -> Graph:
    """The graph to run in this process, with those `[graph]` keys. Parameters may name the `given` inputs."""
    with collector_paused():
        return _Document(dag, given, None).build(keys, operators, dag.file, "", {})


class _Document:
    def __init__(self, dag: Builder, given: Collection[str], digests: FunctionDigests | None) -> None:
        self._dag = dag
        self._given = given
        self._digests = digests
        self._problems: list[tuple[Origin, str]] = []
        self._suggestions = Faults()
        self._choices: frozenset[str] = frozenset()
        self._producers: dict[str, str] | None = None
        self.nodes = [self._node(declaration) for declaration in dag.declarations.values()]

    def build(
        self,
        keys: Mapping[str, Any],
        operators: Operators,
        file: str | None,
        source: str,
        code: dict[str, str],
    ) -> Graph:
        dag = self._dag
        settings = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in keys.items()}
        document = {"graph": {"name": dag.name, **settings}, "node": self.nodes}
        try:
            graph = build_graph(document, operators, file=file, source=source, locate=_ordinal, code=code)
        except DefinitionError as error:
            origins = [dag.origin, *(declaration.origin for declaration in dag.declarations.values())]
            self._problems += [(origins[fault.line or 0], fault.message) for fault in error.faults]
        if self._problems:
            raise DefinitionError(Origin.faults(self._problems))
        return graph

    def _node(self, declaration: Declaration) -> dict[str, Any]:
        node: dict[str, Any] = {"name": declaration.name, **declaration.keys}
        waits = declaration.edges
        if declaration.keys:
            waits = [*waits, *self._resolve_references(declaration, node)]
        mapped_over: list[str] = []
        if "each" in node:
            mapped_over = self._resolve_each(declaration, node)
            waits = [*waits, *(name for name in mapped_over if name in self._dag)]
        function = declaration.function
        if function is None:
            node["upstreams"] = waits
            return node
        node["operator"], node["params"] = "python", DAG_PARAMS
        signature = signature_of(function)
        reads = self._read_parameters(declaration, signature)
        node["upstreams"] = [*reads, *waits]
        if (doc := innermost(function).__doc__) and "description" not in node:
            node["description"] = " ".join(doc.strip().partition("\n\n")[0].split())
        takes_context = CONTEXT in signature.names
        if node.get("each") is not None:
            others = [*waits, *self._declared_inputs(node)] if takes_context or signature.rest else []
            # Giving each member the whole list of items would take time that grows with its square.
            node["member_inputs"] = [*reads, *(name for name in others if name not in mapped_over)]
        if takes_context and self._digests and isinstance(params := self._dag.keys.get("params"), Mapping):
            read = self._digests.params_read(function)
            node["reads_params"] = [name for name in params if read is None or name in read]
        return node

    def _read_parameters(self, declaration: Declaration, signature: Signature) -> list[str]:
        """The nodes that its parameters name."""
        reads, nodes = [], self._dag.declarations
        for name in declaration.parameters(signature):
            if name in nodes:
                reads.append(name)
            elif name in signature.required and name not in self._given:
                self._choices = self._choices or frozenset((*nodes, CONTEXT))
                hint = self._suggestions.suggest(name, self._choices)
                if not hint or f"`{declaration.name}`" in hint:
                    hint = "; name it after a node, or give it a default"
                self._report(declaration, f"parameter `{name}` is neither a node nor `{CONTEXT}`{hint}")
        if signature.fault is not None:
            self._report(declaration, signature.fault)
        for name in signature.positional_only:
            self._report(
                declaration, f"parameter `{name}` is positional only, and is given by name: drop the `/`"
            )
        return reads

    def _resolve_references(self, declaration: Declaration, node: dict[str, Any]) -> list[str]:
        """Put names in the place of functions. Returns what an asset node is `after`."""
        for key in ("after", "consumes"):
            if isinstance(entries := node.get(key), list | tuple):
                named = (self._named(declaration, key, entry) for entry in entries)
                node[key] = [entry for entry in named if entry is not None]
        if "checks" in node:
            node["checks"] = self._named(declaration, "checks", node["checks"])
        if node.get("produces") is None or not isinstance(node.get("after"), list):
            return []
        # A parameter can make an asset wait for a task, so `after` can too.
        after = node.pop("after")
        for entry in after:
            if self._dag.name_of(entry) is None:
                self._report(declaration, f"`after` refers to {self._dag.unknown(entry)}")
        return [entry for entry in after if self._dag.name_of(entry)]

    def _named(self, declaration: Declaration, key: str, entry: Any) -> Any:
        """A function as its node's name, or as its asset's where the key takes assets."""
        if not callable(entry):
            return entry
        name = self._dag.name_of(entry)
        if name is None:
            self._report(declaration, f"`{key}` refers to {self._dag.unknown(entry)}")
        elif key in ("consumes", "checks"):
            return self._dag.declarations[name].keys.get("produces", name)
        return name

    def _resolve_each(self, declaration: Declaration, node: dict[str, Any]) -> list[str]:
        """Make `each` a template. Returns the nodes and the inputs from other runs that it refers to."""
        from swale.definition.templates import parse_template

        each = self._named(declaration, "each", node["each"])
        if isinstance(each, list | tuple | range):
            try:
                # Two opening braces meet only in a string, where an escape keeps them from being a reference.
                each = re.sub(r"(?<={){", r"\\u007b", msgspec.json.encode(list(each)).decode())
            except (TypeError, ValueError, RecursionError) as error:
                self._report(declaration, f"the items of `each` are not JSON data: {error}")
                each = "[]"
        elif isinstance(each, str) and each in self._dag:
            each = f"{{{{ upstream.{each} }}}}"
        elif isinstance(each, str) and each.isidentifier():
            self._report(declaration, f"`each` refers to {self._dag.unknown(each)}")
            each = "[]"
        node["each"] = each
        try:
            references = parse_template(each).references if isinstance(each, str) else ()
        except UserError:  # The checks that follow will report it.
            return []
        declared = self._declared_inputs(node)
        paths = [reference.path for reference in references if reference.root == "upstream"]
        return [key if (key := ".".join(path[:2])) in declared else path[0] for path in paths]

    def _declared_inputs(self, node: dict[str, Any]) -> list[str]:
        """The keys under which a node reads what its `after`, `consumes` and `checks` name."""
        dag = self._dag
        if self._producers is None:
            assets = ((other.keys.get("produces"), name) for name, other in dag.declarations.items())
            self._producers = {asset: name for asset, name in assets if isinstance(asset, str)}
        after, consumes = (
            node.get(key) if isinstance(node.get(key), list) else () for key in ("after", "consumes")
        )
        keys = [name for name in after or () if isinstance(name, str) and name in dag]
        for entry in (*(consumes or ()), node.get("checks")):
            ranged = isinstance(entry, Mapping) and bool(entry.get("from") or entry.get("to"))
            asset = entry.get("asset") if isinstance(entry, Mapping) else entry
            if isinstance(asset, str):
                graph, _, name = asset.rpartition(".")
                if ranged or graph not in ("", dag.name):
                    keys.append(f"{graph or dag.name}.{name}")
                elif name in self._producers:
                    keys.append(self._producers[name])
        return keys

    def _report(self, declaration: Declaration, message: str) -> None:
        self._problems.append((declaration.origin, f"node `{declaration.name}`: {message}"))


def _ordinal(path: KeyPath) -> int:
    """Stands in for a line, because nodes are declared in any file: 0 for the graph, and then each node."""
    return path[1] + 1 if path[0] == "node" and len(path) > 1 and isinstance(path[1], int) else 0
