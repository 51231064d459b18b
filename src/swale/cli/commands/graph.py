"""`swale graph`."""

from typing import TYPE_CHECKING

import click

from swale.cli.options import client_option, json_option, target_argument
from swale.cli.streams import out, print_json

if TYPE_CHECKING:
    from swale.client.client import Client

_NODE_KEYS = (
    "name",
    "operator",
    "produces",
    "checks",
    "upstreams",
    "guards",
    "inputs",
    "trigger_rule",
    "pool",
)


@click.command()
@target_argument()
@click.option(
    "--format", "form", type=click.Choice(["mermaid", "dot"]), default="mermaid", help="The diagram language."
)
@json_option
@client_option
def graph(client: Client, target: str, form: str, as_json: bool) -> None:
    """Draw a graph, in Mermaid or in Graphviz's DOT."""
    from swale.client.definitions import is_file
    from swale.definition.drawing import dot, mermaid

    if is_file(target):
        from swale.loading import load_path

        found = load_path(target)
    else:
        found = client.graphs.definition(target)
    if as_json:
        nodes = [{key: getattr(node, key) for key in _NODE_KEYS} for node in found.nodes]
        edges = [(before, node.name) for node in found.nodes for before in (*node.upstreams, *node.guards)]
        print_json({"graph": found.name, "definition": found.hash, "nodes": nodes, "edges": edges})
    else:
        out.write(dot(found) if form == "dot" else mermaid(found))
