"""`swale notify`."""

from typing import TYPE_CHECKING

import click

from swale.cli.options import client_option, target_argument
from swale.cli.streams import complain, out
from swale.cli.text import visible

if TYPE_CHECKING:
    from swale.client.client import Client


@click.command()
@target_argument()
@click.option("--test", is_flag=True, help="Send a test alert to each of the graph's `notify` URLs.")
@client_option
def notify(client: Client, target: str, test: bool) -> int:
    """Check that a graph's alerts arrive.

    The URLs are filled in from this process's environment, so give it the daemon's.
    """
    if not test:
        raise click.UsageError("pass --test to send a test alert")
    deliveries = client.notify_test(target)
    for delivery in deliveries:
        if delivery.error is None:
            out.line(visible(f"{delivery.target}: sent"))
        else:
            complain(f"{delivery.target}: {delivery.error}")
    return int(any(delivery.error is not None for delivery in deliveries))
