"""`swale ui`."""

import signal
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from swale.cli.options import client_option

if TYPE_CHECKING:
    from swale.client.client import Client

host_option = click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="The address to listen on.")
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8750, metavar="N", help="The port to listen on."
)


@click.command()
@host_option
@port_option
@client_option
def ui(client: Client, host: str, port: int) -> None:
    """Serve the web page and the HTTP API.

    It prints a link with a token in it. SWALE_TOKEN sets the token.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from swale.web.server import serve

        serve(client, host=host, port=port)
