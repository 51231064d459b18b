"""The names of a graph's nodes and assets: well formed, and each given once."""

import re
from collections.abc import Sequence

from swale.definition.faults import Faults, KeyPath, quoted
from swale.definition.keys import NAME, NAMES_BYTES, NodeKeys

is_name = re.compile(NAME).fullmatch


class Names:
    """Checks the names of the nodes and of the assets that they produce, and then says what a name means."""

    def __init__(self, graph: str, nodes: Sequence[NodeKeys], faults: Faults) -> None:
        self.producers: dict[str, str] = {}
        """The name of the first node that produces each asset."""
        self.repeated_nodes: set[str] = set()
        self.repeated_assets: set[str] = set()
        self._faults = faults
        self.nodes = self._check_nodes(nodes, NAMES_BYTES - len(graph) if is_name(graph) else NAMES_BYTES)
        self._check_assets(nodes)
        self._assets = frozenset(self.producers)
        self._unread_nodes = faults.unread_names("name")
        self._unread_assets = faults.unread_names("produces")

    def unknown_node(self, name: str, path: KeyPath) -> None:
        """Report a reference to a node that does not exist, unless another fault accounts for it."""
        if name not in self._unread_nodes:
            message = f"`{path[2]}` refers to unknown node {quoted(name)}"
            self._faults.add(path, message + self.hint_for_node(name, self.nodes))

    def unknown_asset(self, asset: str, path: KeyPath) -> None:
        """Report a reference to an asset that no node produces, unless another fault accounts for it."""
        if asset in self._unread_assets:
            return
        if asset in self.nodes:
            hint = f"; `{path[2]}` names assets, and that is the name of a node"
        else:
            hint = self._faults.suggest(asset, self._assets)
        self._faults.add(path, f"{path[2]} {quoted(asset)}, which no node produces{hint}")

    def hint_for_node(self, name: str, choices: frozenset[str]) -> str:
        """The tail of a message about a name that is not one of those nodes."""
        if self.producers.get(name) in choices:
            return f"; that is an asset, so name its node, {quoted(self.producers[name])}"
        return self._faults.suggest(name, choices)

    def _check_nodes(self, nodes: Sequence[NodeKeys], longest: int) -> frozenset[str]:
        faults, seen = self._faults, set()
        for index, node in enumerate(nodes):
            name = node.name
            if not is_name(name):
                if faults.has_unread(("node", index), "name"):
                    continue
                faults.add(("node", index, "name"), f"the name is not `{NAME}`")
            elif len(name) > longest:
                message = f"the graph and node names exceed {NAMES_BYTES} bytes together"
                faults.add(("node", index, "name"), message)
            if name in seen:
                faults.add(("node", index, "name"), "the name is defined more than once")
                self.repeated_nodes.add(name)
            seen.add(name)
        return frozenset(seen)

    def _check_assets(self, nodes: Sequence[NodeKeys]) -> None:
        later: dict[str, list[int]] = {}
        for index, node in enumerate(nodes):
            if (asset := node.produces) is None:
                continue
            if not is_name(asset):
                self._faults.add(("node", index, "produces"), f"asset name {quoted(asset)} is not `{NAME}`")
            if asset in self.producers:
                later.setdefault(asset, []).append(index)
            else:
                self.producers[asset] = node.name
        for asset, indexes in sorted(later.items()):
            producers = ", ".join([self.producers[asset], *(nodes[index].name for index in indexes)])
            message = f"asset {quoted(asset)} is produced by more than one node: {producers}"
            self._faults.add(("node", indexes[0], "produces"), message, named=False)
            self.repeated_assets.add(asset)
