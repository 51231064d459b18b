"""Reading a definition that is written in Python."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout, suppress

from swale.definition.building import collector_paused
from swale.definition.graph import Graph
from swale.definition.nodes import Operators
from swale.definition.python.builder import Builder, dags_in
from swale.definition.python.document import durable_graph
from swale.definition.python.project import import_file, isolated
from swale.definition.toml_file import read_definition
from swale.errors import DefinitionError, Fault, did_you_mean


def load_python(path: str, operators: Operators) -> Graph:
    """The checked graph of the `Dag` in `pipeline.py`, or of one among several in `pipeline.py:name`."""
    spelled, name = path, None
    if not path.lower().endswith(".py"):
        spelled, _, name = path.rpartition(":")
    read_definition(spelled)
    file = os.path.abspath(spelled)
    try:
        with isolated(file), collector_paused():
            return durable_graph(_chosen(_imported(file), file, spelled, name), operators, file)
    except DefinitionError as error:
        faults = [fault._replace(file=spelled) if fault.file == file else fault for fault in error.faults]
        raise DefinitionError(faults) from error.__cause__


def _imported(file: str) -> dict[str, Builder]:
    try:
        with _stdout_on_stderr(), chdir(os.curdir):
            return dags_in(import_file(file))
    except DefinitionError, KeyboardInterrupt:
        raise
    except BaseException as error:
        raise DefinitionError([_fault(error, file)]) from error


def _fault(error: BaseException, file: str) -> Fault:
    """What went wrong on import, at the innermost line that is the user's."""
    from swale.definition.python.tracebacks import Trace

    trace = Trace(error)
    message = f"the definition does not import: {' '.join(trace.headline.split())}"
    if isinstance(error, SystemExit):
        message += '; put what a script does under `if __name__ == "__main__":`'
    if not trace.frames:
        return Fault(message, file)
    last = trace.frames[-1]
    entered = [frame.lineno for frame in trace.frames if frame.filename == file]
    if last.filename != file and entered:
        message += f" (reached from line {entered[-1]} of {os.path.basename(file)})"
    return Fault(message, last.filename, last.lineno)


def _chosen(dags: dict[str, Builder], file: str, spelled: str, name: str | None) -> Builder:
    """`name` is that of the graph or of its variable."""
    names = [dag.name for dag in dags.values()]
    found = [dag for variable, dag in dags.items() if name in (None, dag.name)]
    if not found and name in dags:
        found = [dags[name]]
    if not dags:
        problem = 'the file has no `Dag` at its top level: write `dag = swale.Dag("name")`'
    elif not found:
        hint = did_you_mean(name or "", [*names, *dags]) or f"; it has {', '.join(f'`{n}`' for n in names)}"
        problem = f"the file has no `Dag` named `{name}`{hint}"
    elif names.count(found[0].name) > 1:
        problem = f"the file has more than one `Dag` named `{found[0].name}`: give each a name of its own"
    elif len(found) > 1:
        problem = (
            f"the file has several `Dag`s: name one, as in {', '.join(f'`{spelled}:{n}`' for n in names)}"
        )
    else:
        return found[0]
    raise DefinitionError([Fault(problem, file)])


@contextmanager
def _stdout_on_stderr() -> Iterator[None]:
    """Stdout is for what the command prints, which a program may be reading."""
    _flush()
    try:
        saved = os.dup(1)
    except OSError:  # It is closed, so nobody reads it.
        yield
        return
    try:
        with suppress(OSError):
            os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _flush()
        os.dup2(saved, 1)
        os.close(saved)


def _flush() -> None:
    if sys.__stdout__ is not None:
        with suppress(OSError, ValueError):
            sys.__stdout__.flush()
