"""`swale publish` and `swale unpublish`."""

from typing import TYPE_CHECKING

import click

from swale.cli.options import FILE, client_option, graph_argument
from swale.cli.outcome import note_no_daemon
from swale.cli.streams import note, out

if TYPE_CHECKING:
    from swale.client.client import Client


@click.command()
@click.argument("file", type=FILE)
@client_option
def publish(client: Client, file: str) -> None:
    """Make a definition the one that daemons run.

    Its nodes run in this directory and with this interpreter, unless it sets `workdir` or `python`.
    """
    from swale.definition.notes import notes

    done = client.graphs.publish(file)
    out.line(f"{done.graph}: {'published' if done.changed else 'unchanged'} {done.definition}")
    place = f"its nodes run in {done.place.workdir}, with {done.place.python}"
    note(place, *notes(client.graphs.definition(done.graph)), *done.notes)
    note_no_daemon(client, "the graph")


@click.command()
@graph_argument()
@client_option
def unpublish(client: Client, graph: str) -> None:
    """Start no more runs of a graph.

    Its schedules are deleted. Its runs and results stay.
    """
    client.graphs.unpublish(graph)
    out.line(f"{graph}: unpublished")
