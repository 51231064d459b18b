"""`swale output`."""

from typing import TYPE_CHECKING

import click

from swale.cli.options import (
    always_json_option,
    attempt_option,
    client_option,
    graph_argument,
    member_option,
    node_argument,
    partition_argument,
)
from swale.cli.streams import print_json

if TYPE_CHECKING:
    from swale.client.client import Client


@click.command()
@graph_argument()
@partition_argument()
@node_argument()
@click.option("--raw", is_flag=True, help="Do not mask secrets.")
@member_option
@attempt_option
@always_json_option
@client_option
def output(
    client: Client,
    graph: str,
    partition: str,
    node: str,
    raw: bool,
    member: int | None,
    attempt: int | None,
) -> None:
    """Print a node's output as JSON."""
    print_json(client.output(graph, partition, node, raw=raw, member=member, attempt=attempt), verbatim=True)
