"""`swale store`."""

import click

from swale.cli.options import LOCATION
from swale.cli.streams import out
from swale.cli.text import visible
from swale.phrases import counted


@click.group()
def store() -> None:
    """Copy a store, to move it or to back it up."""


@store.command()
@click.argument("source", metavar="FROM", type=LOCATION, shell_complete=click.Path().shell_complete)
@click.argument("target", metavar="TO", type=LOCATION, shell_complete=click.Path().shell_complete)
def copy(source: str, target: str) -> None:
    """Copy a store into a new one of any kind.

    FROM may be in use. TO must be new or empty, and cannot be opened until the copy has finished.
    """
    from swale.client import stores

    copied = stores.copy(source, target)
    held = f"{counted(copied.records, 'record')} and {counted(copied.blobs, 'blob')}"
    out.line(visible(f"copied {held}, {counted(copied.bytes, 'byte')}, to {stores.shown_location(target)}"))
