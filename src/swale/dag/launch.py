"""What is asked of `Dag.execute`, checked, and a loop to run it on."""

import asyncio
import contextlib
import contextvars
import os
import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from numbers import Integral
from typing import Any

import msgspec

from swale.dag.execution import Execution
from swale.dag.result import Result
from swale.dag.scratch import Scratch
from swale.definition.building import collector_paused
from swale.definition.graph import Graph
from swale.definition.params import bind_params
from swale.definition.place import Place
from swale.definition.python.builder import Builder
from swale.definition.python.document import transient_graph
from swale.definition.python.project import SWALE
from swale.errors import UserError, did_you_mean
from swale.operators.job import RunInfo
from swale.operators.python.cancel import CancelToken
from swale.operators.python.values import Encoding
from swale.operators.registry import OperatorSet
from swale.periods.partitions import Grid

_CLOSING = 0.1
_ARGUMENTS: tuple[tuple[str, type, str], ...] = (
    ("cancel", CancelToken, "a `swale.CancelToken` (every other argument is given by name)"),
    ("max_parallelism", Integral, "a whole number"),
    ("inputs", Mapping, "a dict of values by name"),
    ("params", Mapping, "a dict of values by name"),
)


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """The arguments of `Dag.execute`."""

    cancel: CancelToken | None = None
    on_failure: str | None = None
    max_parallelism: int | None = None
    inputs: Mapping[str, Any] | None = None
    partition: str | None = None
    params: Mapping[str, Any] | None = None
    operators: OperatorSet | None = None

    def __post_init__(self) -> None:
        for name, kind, wanted in _ARGUMENTS:
            if not isinstance(value := getattr(self, name), kind | None):
                raise UserError(f"`{name}` must be {wanted}, not of type `{type(value).__name__}`")


async def execute(dag: Builder, request: Request) -> Result:
    """Run the graph on the running loop."""
    if not dag.declarations:
        return Result({}, {}, {}, {}, {}, 0.0)
    operators, inputs = request.operators or OperatorSet.builtin(), request.inputs or {}
    keys = dag.keys | {"on_failure": request.on_failure or dag.keys.get("on_failure", "fail_fast")}
    graph = transient_graph(dag, operators, keys, inputs)
    _check_inputs(graph, inputs)
    functions = {name: declaration.function for name, declaration in dag.declarations.items()}
    asked = request.max_parallelism
    parallelism = max((os.process_cpu_count() or 1) if asked is None else asked, 1)
    with contextlib.closing(Scratch()) as scratch:
        run, given = _run_info(graph, request), _encoded(inputs, scratch)
        with collector_paused():
            execution = Execution(graph, functions, operators, run, given, scratch, parallelism)
        return await execution.run(request.cancel)


def execute_blocking(dag: Builder, request: Request) -> Result:
    """Run the graph on a loop in a thread of its own, because a notebook's thread has one running."""
    outcome: Future[Result] = Future()
    interrupt = CancelToken()

    async def main() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        forget = interrupt.on_cancel(lambda: loop.call_soon_threadsafe(task.cancel))
        try:
            outcome.set_result(await execute(dag, request))
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            forget()

    def serve() -> None:
        try:
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(main(), context=context)
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    context = contextvars.copy_context()
    thread = threading.Thread(target=serve, name="swale-execute", daemon=True)
    try:
        thread.start()
        error = outcome.exception()
    except BaseException:  # Ctrl-C, which a second time does not wait for the nodes.
        interrupt.cancel()
        if thread.is_alive():
            outcome.exception()
        raise
    finally:
        # Closing the loop waits for what the functions have left running on it, and the caller need not.
        thread.join(_CLOSING)
    if error is not None:
        raise error
    return outcome.result()


def drop_own_frames(error: Exception) -> None:
    """Take from an error that ended a run the frames of swale that lie above the function's."""
    traceback = error.__traceback__
    if isinstance(vars(error).get("result"), Result):
        while traceback is not None and traceback.tb_frame.f_code.co_filename.startswith(SWALE):
            traceback = traceback.tb_next
    error.with_traceback(traceback)


def _run_info(graph: Graph, request: Request) -> RunInfo:
    grid = Grid(graph.partition, graph.timezone, graph.start)
    if request.partition is None and grid.partitioned:
        raise UserError(f"graph `{graph.name}` is partitioned: pass `partition=`, the key of the one to run")
    partition = grid.key("none" if request.partition is None else request.partition)
    return RunInfo(
        graph.name,
        partition,
        Place.of(graph),
        graph.params | bind_params(graph, request.params or {}),
        grid.interval(partition),
        secrets=graph.secrets,
    )


def _check_inputs(graph: Graph, inputs: Mapping[str, Any]) -> None:
    for name in inputs:
        if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
            raise UserError(f"`inputs` has the key {name!r}: use letters, digits and `_-.`")
        if name in graph.by_name:
            raise UserError(f"`inputs` has `{name}`, which is the name of a node: give the input another")
    for node in graph.nodes:
        for entry in node.inputs:
            if entry.key not in inputs:
                raise UserError(
                    f"node `{node.name}` consumes `{entry.key}`, which no other run makes without a store: "
                    f'pass `inputs={{"{entry.key}": ...}}`{did_you_mean(entry.key, inputs)}'
                )


def _encoded(inputs: Mapping[str, Any], scratch: Scratch) -> dict[str, bytes]:
    encoding, given = Encoding("inputs", scratch), {}
    for name, value in inputs.items():
        try:
            given[name] = encoding.encode(value)
        except UserError as error:
            raise UserError(f"input `{name}` cannot be stored: {error}") from None
    scratch.tables.update(encoding.files)
    return given
