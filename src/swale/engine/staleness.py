"""Whether a result was made from what its node would be given now."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from swale.definition.graph import Node
from swale.definition.params import fingerprint
from swale.engine.blueprints import Blueprint
from swale.flow.status import SKIPPED, SUCCEEDED
from swale.flow.task import HANDLERS
from swale.store.records import NodeRecord

CHANGED = "its definition, params or code changed"


def digest(parts: Iterable[str]) -> str:
    """One short version for many."""
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()


def version(record: NodeRecord | None) -> str | None:
    """The version of a node's result, if it has one."""
    if record is None:
        return None
    if record.state is SUCCEEDED and record.made is not None:
        return record.made.version
    return "skipped" if record.state is SKIPPED else None


def stale_nodes(
    blueprint: Blueprint,
    params: Mapping[str, Any],
    records: Mapping[str, NodeRecord],
    outside: Callable[[Node, Mapping[str, str]], str | None],
) -> dict[str, str]:
    """The nodes whose result is stale, each with the reason.

    `outside` is given a node and the input versions that its result was made from, and says what has
    become of its inputs from other runs, if anything.
    """
    reasons: dict[str, str] = {}
    nodes = blueprint.graph.by_name
    for name in blueprint.tasks.topological_order():
        record, node = records.get(name), nodes[name]
        if record is None or version(record) is None:
            continue
        reason = None
        if record.made is not None:
            made = record.made
            reason = CHANGED if made.fingerprint != fingerprint(node, params) else None
            reason = reason or _changed_input(node, made.inputs, records)
            reason = reason or (outside(node, made.inputs) if node.inputs else None)
        if reason is None and reasons:
            reason = next((f"`{other}` is stale" for other in node.upstreams if other in reasons), None)
        if reason is not None:
            reasons[name] = reason
    # A node that its rule skipped passes staleness on, but has nothing of its own to make again.
    return {name: reason for name, reason in reasons.items() if records[name].made is not None}


def _changed_input(node: Node, seen: Mapping[str, str], records: Mapping[str, NodeRecord]) -> str | None:
    for name in node.upstreams:
        if version(records.get(name)) != seen.get(name):
            return f"`{name}` has another result now"
        if name not in records and node.trigger_rule not in HANDLERS:
            return f"`{name}` is a new input"
    gone = seen.keys() - set(node.upstreams) - {entry.key for entry in node.inputs}
    return f"`{min(gone)}` is no longer an input" if gone else None
