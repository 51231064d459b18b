"""The checks that concern one node alone, and the `Node` that comes of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import time
from functools import cached_property
from typing import Any, Protocol

import msgspec

from swale.definition.faults import Faults, KeyPath, dotted, quoted
from swale.definition.fingerprints import CodeFiles, node_fingerprint
from swale.definition.graph import Graph, Node, WindowSpec
from swale.definition.keys import DAG_ONLY, NodeKeys, WindowKeys
from swale.definition.mentions import Mentions, Texts, templates_in
from swale.definition.names import Names
from swale.definition.plain import plain_table
from swale.definition.python.signature import DAG_PARAMS
from swale.definition.wiring import Edges
from swale.errors import UserError
from swale.flow.task import TriggerRule

_POOL = "[A-Za-z0-9_-]{1,64}"
_is_pool = re.compile(_POOL).fullmatch
_DEFAULT = Node("", "", "")
_NODE_KEYS = frozenset(NodeKeys.__struct_encode_fields__) - DAG_ONLY


class Operators(Protocol):
    """What the loader needs to know of the operators that nodes may name."""

    def __contains__(self, name: object) -> bool: ...

    def __iter__(self) -> Iterator[str]: ...

    def check(self, name: str, params: Mapping[str, Any]) -> Sequence[tuple[KeyPath, str]]:
        """All that is wrong with those params, each with its path within them."""

    def code(self, name: str, params: Mapping[str, Any], beside: str) -> str:
        """A digest of the code that a node with those params runs, or nothing. May raise `UserError`."""

    def params_type(self, name: str) -> type[msgspec.Struct]:
        """The type that an operator's params convert to."""


class NodeBuilder:
    """Checks and builds the nodes of one graph. `beside` is the directory that their paths start from."""

    def __init__(
        self,
        graph: Graph,
        names: Names,
        operators: Operators,
        faults: Faults,
        beside: str,
        functions: Mapping[str, str],
    ) -> None:
        self.code: dict[str, list[str]] = {}
        """The digests of the code of each node that has any."""
        self._capacities = graph.resources
        self._resources = frozenset(graph.resources)
        self._operators = operators
        self._faults = faults
        self._beside = beside
        self._functions = functions
        self._of_dag: tuple[dict[str, Any], str, Texts] | None = None
        self._files = CodeFiles(beside)
        self._mentions = Mentions(graph, names, faults)

    def build(self, index: int, keys: NodeKeys, edges: Edges) -> Node:
        """The node, without its guards. It is of no use if a fault was reported."""
        path = ("node", index)
        params, digest, templates = self._operation(path, keys)
        member_inputs, reads_params = self._mentions.of(index, keys, templates, edges)
        code = [digest] if digest else []
        if keys.code:
            code += self._digest_files(path, keys.code)
        if function := self._functions.get(keys.name):
            code.append(function)
        if code:
            self.code[keys.name] = code
        if keys.resources:
            self._check_resources(path, keys.resources)
        if keys.pool != _DEFAULT.pool and not _is_pool(keys.pool):
            self._faults.add((*path, "pool"), f"the pool {quoted(keys.pool)} is not `{_POOL}`")
        if keys.timeout and not keys.timeout.seconds:
            self._faults.add(
                (*path, "timeout"), "a `timeout` of zero fails every attempt: leave it out for none"
            )
        backoff = keys.backoff.seconds if keys.backoff else _DEFAULT.backoff
        return Node(
            name=keys.name,
            operator=keys.operator,
            fingerprint=node_fingerprint(keys.operator, params, keys.each, keys.when, code),
            params=params,
            produces=keys.produces,
            checks=keys.checks,
            upstreams=edges.upstreams,
            inputs=edges.inputs,
            member_inputs=member_inputs,
            reads_params=reads_params,
            trigger_rule=keys.trigger_rule or TriggerRule.ALL_SUCCEEDED,
            on_failure=keys.on_failure,
            when=keys.when,
            each=keys.each,
            pool=keys.pool,
            priority=keys.priority,
            resources=keys.resources,
            windows=self._windows(path, keys.windows) if keys.windows else (),
            timeout=keys.timeout.seconds if keys.timeout else None,
            retries=keys.retries,
            backoff=backoff,
            max_backoff=keys.max_backoff.seconds if keys.max_backoff else max(backoff, _DEFAULT.max_backoff),
            retry_on=keys.retry_on,
            description=keys.description,
        )

    def _operation(self, path: KeyPath, keys: NodeKeys) -> tuple[dict[str, Any], str, Texts]:
        """What `_operate` gives, and the templates. All the functions of a `Dag` have the same."""
        of_dag = keys.params == DAG_PARAMS and keys.operator == "python"
        if of_dag and self._of_dag is not None and not self._faults:
            return self._of_dag
        params, digest = self._operate(path, keys)
        operation = params, digest, templates_in(params)
        if of_dag:
            self._of_dag = operation
        return operation

    def _operate(self, path: KeyPath, keys: NodeKeys) -> tuple[dict[str, Any], str]:
        """The node's params as plain data, and the digest of the code that its operator runs, if any."""
        faults, operator = self._faults, keys.operator
        known = operator in self._operators
        if not known and not faults.has_unread(path, "operator"):
            hint = faults.suggest(operator, self._operator_names) or (
                f"; the operators are {', '.join(map(quoted, sorted(self._operator_names)))}"
            )
            faults.add((*path, "operator"), f"unknown operator {quoted(operator)}{hint}")
        params, problems = plain_table(keys.params)
        for place, problem in problems:
            faults.add((*path, "params", *place), f"parameter {dotted(place)} {problem}")
        if not known or faults.has_unread(path, "params"):
            return params, ""
        if (invalid := self._operators.check(operator, params)) or problems:
            reported = {place[:1] for place, _ in problems}
            for place, message in invalid:
                if place[:1] not in reported:
                    faults.add((*path, "params", *place), _invalid(operator, place, message))
            return params, ""
        try:
            return params, self._operators.code(operator, params, self._beside)
        except UserError as error:
            faults.add((*path, "params"), str(error))
            return params, ""

    @cached_property
    def _operator_names(self) -> frozenset[str]:
        return frozenset(self._operators)

    def _digest_files(self, path: KeyPath, patterns: Sequence[str]) -> list[str]:
        digests = set()
        for at, pattern in enumerate(patterns):
            try:
                digests.add(self._files.digest(pattern))
            except UserError as error:
                self._faults.add((*path, "code", at), f"code: {error}")
        return sorted(digests)

    def _check_resources(self, path: KeyPath, amounts: Mapping[str, int]) -> None:
        for name, amount in amounts.items():
            if name in self._capacities:
                if amount <= self._capacities[name]:
                    continue
                message = (
                    f"needs {amount} of resource {quoted(name)}, whose capacity is {self._capacities[name]}"
                )
            elif self._faults.may_hide(("graph", "resources"), name):
                continue
            else:
                hint = self._faults.suggest(name, self._resources)
                hint = hint or "; give it a capacity in the graph's `resources`"
                message = f"unknown resource {quoted(name)}{hint}"
            self._faults.add((*path, "resources", name), message)

    def _windows(self, path: KeyPath, windows: Sequence[WindowKeys]) -> tuple[WindowSpec, ...]:
        for at, window in enumerate(windows):
            if window.days == ():
                message = "a window with no `days` never opens: leave `days` out for every day"
                self._faults.add((*path, "windows", at, "days"), message)
        return tuple(
            WindowSpec(
                tuple(sorted({day.number for day in window.days}) if window.days else range(7)),
                window.start.time if window.start else time(),
                window.end.time if window.end else time(),
            )
            for window in windows
        )


def _invalid(operator: str, place: KeyPath, message: str) -> str:
    """An operator's complaint about a parameter, which names that parameter once."""
    if len(place) == 1 and place[0] in _NODE_KEYS and message.startswith("unknown key"):
        # In TOML, every key below `[node.params]` belongs to that table.
        message = (
            f"unknown key `{place[0]}`; it is a key of the node, so move it out of `params` and above it"
        )
    elif place and (len(place) > 1 or not message.startswith(("unknown key", str(place[0])))):
        message = f"{dotted(place)}: {message}"
    return f"the parameters of operator {quoted(operator)} are invalid: {message}"
