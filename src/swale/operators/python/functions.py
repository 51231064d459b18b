"""How a worker finds the function of a call, in the code that is now on disk."""

import gc
import os
import sys
import time
from importlib import import_module
from operator import attrgetter

from swale.definition.python.builder import Builder, dags_in
from swale.definition.python.project import Imports, import_file, search_path
from swale.definition.python.signature import CONTEXT, ITEM, Function, signature_of
from swale.errors import did_you_mean
from swale.operators.python.invocation import BrokenContract, Misfit
from swale.operators.python.messages import Call, Run

CHECK_EVERY = 0.1


class Functions:
    """The functions of one project. Making this puts the project on `sys.path` for good."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._imports = Imports()
        self._dags: dict[tuple[str | None, str], Builder] = {}
        self._checked = time.monotonic()
        sys.path[:0] = search_path(folder)
        sys.meta_path.insert(0, self._imports)

    def outdated(self, *, now: bool = False) -> bool:
        """Whether a file that was loaded has changed. Unless `now`, that is not looked at every time."""
        if not now and time.monotonic() < self._checked + CHECK_EVERY:
            return False
        self._checked = time.monotonic()
        return self._imports.watch.changed()

    def find(self, call: Call, run: Run) -> Function:
        """The function to call. Raises what importing the user's code raises."""
        if call.target is not None:
            return self._named(call.target, run)
        dag = self._dags.get((run.file, run.graph)) or self._import_dag(run)
        function = dag.function(call.node)
        if function is None:
            raise Misfit(f"{run.file} has no function for node `{call.node}`", run)
        for name in signature_of(function).names:
            given = name in call.inputs or name in call.absent or name in (CONTEXT, ITEM)
            if not given and name in dag:
                raise Misfit(f"`{call.node}` takes `{name}`, which is not one of its upstreams", run)
        return function

    def _import_dag(self, run: Run) -> Builder:
        if run.file is None or not run.file.lower().endswith(".py"):
            raise BrokenContract(
                f"graph `{run.graph}` is not in a `.py` file that a worker could import: "
                "save it in one, or run it in this process with `Dag.execute`"
            )
        self._imports.watch.add(run.file)
        if not os.path.isfile(run.file):
            raise BrokenContract(
                f"this host has no {run.file}, and code is not stored: put the project there, "
                "or publish it again from where it is now"
            )
        Builder.keeps_edges = False
        gc.disable()
        try:
            module = import_file(run.file)
        finally:
            Builder.keeps_edges = True
            # What an import makes is there to stay, so the collector need not walk it, now or at exit.
            gc.freeze()
            gc.enable()
        for dag in dags_in(module).values():
            self._dags[run.file, dag.name] = dag
        if (run.file, run.graph) not in self._dags:
            raise Misfit(f"{run.file} has no `Dag` named `{run.graph}`", run)
        return self._dags[run.file, run.graph]

    def _named(self, target: str, run: Run) -> Function:
        name, _, path = target.partition(":")
        try:
            module = import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            raise BrokenContract(
                f"there is no module `{name}`: put it in {self._folder}, or install it for {sys.executable}"
            ) from None
        try:
            function: Function = attrgetter(path)(module)
        except AttributeError:
            where = getattr(module, "__file__", name)
            raise Misfit(f"{where} has no `{path}`", run, did_you_mean(path, dir(module))) from None
        if not callable(function):
            raise BrokenContract(f"`{target}` is not a function, but of type `{type(function).__name__}`")
        return function
