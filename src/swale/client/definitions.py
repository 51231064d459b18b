"""From what a user names, a file or a graph in hand, to a definition and where it runs."""

import hashlib
import os
from contextlib import suppress
from typing import Any, Protocol

from swale.client.connection import Connection
from swale.definition.graph import Graph
from swale.definition.place import Place
from swale.errors import Refused
from swale.store.records import GraphRecord, Version


class Buildable(Protocol):
    """A `Dag`."""

    def graph(self, operators: Any = None) -> Graph:
        """The checked graph."""


Definition = str | os.PathLike[str] | Graph | Buildable


def load(connection: Connection, definition: Definition) -> tuple[Graph, Version]:
    """The checked graph, placed in this directory and interpreter unless it names its own."""
    if isinstance(definition, str | os.PathLike):
        from swale.loading import load_path

        definition = load_path(definition, connection.operators)
    elif not isinstance(definition, Graph):
        definition = definition.graph(connection.operators)
    return definition, Version(definition.hash, Place.of(definition))


def is_file(target: Definition) -> bool:
    """Whether a `<file or graph>` argument means a definition. A graph's name has no dot and no slash."""
    return not isinstance(target, str) or "." in target or "/" in target


def file_digest(path: str | None) -> str | None:
    """Tells whether a file has changed. None if it cannot be read."""
    if path is not None:
        with suppress(OSError), open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def check_same_project(record: GraphRecord | None, graph: Graph) -> None:
    """Refuse a file whose graph's name belongs to another file that still exists."""
    if record is None or graph.file is None:
        return
    known = [version.place.file for version in (record.latest, record.published) if version is not None]
    files = [file for file in known if file is not None and os.path.exists(file)]
    if files and not any(os.path.samefile(file, graph.file) for file in files):
        raise Refused(
            f"graph `{graph.name}` on this store comes from another file, {files[0]}: rename this graph or "
            "use another --store; if it is the same project, pass --rerun stale to go on from this file"
        )
