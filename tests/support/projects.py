"""A user's Python project in a folder, and single attempts of its nodes on real workers."""

import sys
import textwrap
from pathlib import Path

import msgspec

from support.attempts import Bench
from swale.definition.place import Place
from swale.loading import load_path

HEAD = 'import os, sys, time\nimport swale\n\ndag = swale.Dag("g")\n'


class Project:
    """The files of a project."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file = self.folder / "pipeline.py"

    def write(self, name, text):
        """Write a file, without the indentation that the test gave its text."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def edit(self, name, old, new):
        """Replace text that must be there."""
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def define(self, text):
        """Write `pipeline.py`, whose fifth line is the first of `text`, and load it."""
        self.write("pipeline.py", HEAD + textwrap.dedent(text).lstrip("\n"))
        return self.load()

    def load(self, name="pipeline.py"):
        """The graph of a definition."""
        return load_path(self.folder / name)


class Workers(Bench):
    """A bench whose jobs are the nodes of a loaded graph."""

    def of(self, graph, name, *, python=sys.executable, run=None, **fields):
        """A job of that node."""
        place = Place(graph.file, str(self.workdir), python)
        run = {"graph": graph.name, "place": place, "params": graph.params} | (run or {})
        return msgspec.structs.replace(self.job("python", {}, run=run, **fields), node=graph.by_name[name])

    def text(self, job):
        """The job's log so far."""
        return self.log(job).decode()
