"""The order among a graph's nodes as a whole: its cycles, and the checks that consumers wait for."""

from collections.abc import Iterator, Mapping, Sequence

from swale.definition.faults import Faults
from swale.definition.keys import NodeKeys
from swale.definition.names import Names
from swale.definition.wiring import Edges
from swale.flow.validation import find_cycles

Waits = Mapping[str, tuple[str, ...]]


def order(nodes: Sequence[NodeKeys], edges: Sequence[Edges], names: Names, faults: Faults) -> Waits:
    """The guards of each node that has any. Reports every cycle."""
    upstreams = {node.name: each.upstreams for node, each in zip(nodes, edges, strict=True)}
    # A name that two nodes share would join their edges into cycles that the author did not write.
    for name in names.repeated_nodes:
        del upstreams[name]
    guards: Waits = {}
    cycles, advice = find_cycles(upstreams), ""
    if not cycles and (guards := _guards(nodes, upstreams, names.producers)):
        cycles = find_cycles({name: waits + guards.get(name, ()) for name, waits in upstreams.items()})
        advice = "; an asset's consumers wait for its checks, so take a node out of one check's `after`"
    if cycles:
        indexes = {node.name: index for index, node in enumerate(nodes)}
        for cycle in cycles:
            index = indexes[cycle[0]]
            path = ("node", index, "consumes" if nodes[index].consumes else "after")
            faults.add(path, f"the graph has a cycle: {' -> '.join(cycle)}{advice}", named=False)
    return guards


def _guards(nodes: Sequence[NodeKeys], upstreams: Waits, producers: Mapping[str, str]) -> Waits:
    """For each asset node, the checks of the assets that it reads, but for those that depend on it."""
    checks: dict[str, list[str]] = {}
    for node in nodes:
        producer = None if node.checks is None else producers.get(node.checks)
        if producer is not None and node.produces is None and node.name in upstreams:
            checks.setdefault(producer, []).append(node.name)
    if not checks:
        return {}
    # A check that waits for its asset alone cannot depend on one of that asset's consumers.
    far = [check for group in checks.values() for check in group if len(upstreams[check]) > 1]
    bits = {check: bit for bit, check in enumerate(far)}
    asset_nodes = set(producers.values())
    guards = {}
    for name, dependents in _checks_downstream(upstreams, bits):
        if name in asset_nodes:
            found = {
                check
                for upstream in upstreams[name]
                for check in checks.get(upstream, ())
                if check not in bits or not dependents >> bits[check] & 1
            }
            if found := found.difference(upstreams[name]):
                guards[name] = tuple(sorted(found))
    return guards


def _checks_downstream(upstreams: Waits, bits: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """Each node, with the set of those checks that depend on it, as bits. One sweep serves all checks."""
    from graphlib import TopologicalSorter

    pending: dict[str, int] = {}
    for name in reversed(list(TopologicalSorter(upstreams).static_order() if bits else upstreams)):
        if name not in upstreams:
            continue
        dependents = pending.pop(name, 0)
        yield name, dependents
        if name in bits:
            dependents |= 1 << bits[name]
        if dependents:
            for upstream in upstreams[name]:
                pending[upstream] = pending[upstream] | dependents if upstream in pending else dependents
