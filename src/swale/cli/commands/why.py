"""`swale why`."""

from typing import TYPE_CHECKING

import click

from swale.cli.options import client_option, graph_argument, json_option, node_argument, partition_argument
from swale.cli.streams import out, print_json
from swale.cli.text import indented, paint

if TYPE_CHECKING:
    from swale.client.client import Client


@click.command()
@graph_argument()
@partition_argument(required=False)
@node_argument(required=False)
@json_option
@client_option
def why(client: Client, graph: str, partition: str | None, node: str | None, as_json: bool) -> None:
    """Say why a graph, a run or a node is not running."""
    answer = client.why(graph, partition, node)
    if as_json:
        print_json(answer)
        return
    subject = graph if answer.partition is None else f"{graph}/{answer.partition}"
    reasons = (text if text.startswith(f"{graph}/") else f"{subject}: {text}" for text in answer.reasons)
    out.lines(indented(reason, 4) for reason in reasons)
    out.lines(
        f"  {each.name}: {paint(each.state, out.colour)}: {indented(each.reason.text, 4)}"
        for each in answer.nodes
    )
