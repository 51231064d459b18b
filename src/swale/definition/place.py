"""Where a graph's nodes run."""

import os
import sys

import msgspec

from swale.definition.graph import Graph


class Place(msgspec.Struct, frozen=True):
    """The definition file, the working directory and the interpreter, as absolute paths."""

    file: str | None
    workdir: str
    python: str

    @classmethod
    def of(cls, graph: Graph) -> Place:
        """This process's directory and interpreter, unless the graph names its own."""
        beside = os.path.dirname(graph.file) if graph.file else os.getcwd()

        def locate(path: str) -> str:
            return os.path.abspath(os.path.join(beside, os.path.expanduser(path)))

        return cls(
            graph.file,
            locate(graph.workdir) if graph.workdir else os.getcwd(),
            locate(graph.python) if graph.python else sys.executable,
        )

    def here(self) -> Place:
        """The same place, with this process's directory or interpreter for one that this host lacks."""
        return Place(
            self.file,
            self.workdir if os.path.isdir(self.workdir) else os.getcwd(),
            self.python if os.access(self.python, os.X_OK) else sys.executable,
        )
