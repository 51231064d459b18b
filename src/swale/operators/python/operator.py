"""The `python` operator: a function, called in a warm worker process."""

import asyncio
import os
from collections.abc import Awaitable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from swale.definition.python.signature import CONTEXT, DAG_CALL
from swale.errors import PermanentError
from swale.operators import tables
from swale.operators.attempt import Attempt
from swale.operators.job import Failed, Outcome
from swale.operators.operator import Operator, ParamFault
from swale.operators.python.calls import OVERDUE, call_of, outcome_of_reply
from swale.operators.python.messages import Call, Reply, Verdict
from swale.operators.python.pool import IDLE, Pool
from swale.operators.python.process import Worker, unstarted

if TYPE_CHECKING:
    from swale.definition.python.modules import CallDigests
    from swale.flow.references import Scope


class PythonParams(msgspec.Struct, frozen=True, gc=False):
    """Calls a Python function. Its parameters take `kwargs`, the outputs of upstreams by name, and `ctx`."""

    call: Annotated[str, msgspec.Meta(description="`module:function`, found beside the definition file.")]
    kwargs: Annotated[
        dict[str, Any], msgspec.Meta(description="Its arguments. A lone reference keeps its value's type.")
    ] = {}


class PythonOperator(Operator[PythonParams]):
    """Calls functions in workers, each of which ends after `idle` seconds without a call."""

    Params = PythonParams
    reads_markers = True

    def __init__(self, idle: float = IDLE) -> None:
        self._pool = Pool(idle)
        self._digests: CallDigests | None = None
        self._prepared: tuple[Attempt[PythonParams], Call, Collection[str]] | None = None

    def check(self, params: PythonParams) -> Iterator[ParamFault]:
        """`call` must be well formed. Nothing is imported."""
        if params.call == DAG_CALL:
            return
        module, _, function = params.call.partition(":")
        if not all(word.isidentifier() for word in (*module.split("."), *function.split("."))):
            yield ("call",), f"`{params.call}` is not `module:function`, such as `steps:clean`"
        elif module.endswith(".py"):
            yield ("call",), f"`call` names a module and not a file: write `{module[:-3]}:{function}`"
        if CONTEXT in params.kwargs:
            yield ("kwargs", CONTEXT), f"`{CONTEXT}` is the context, which swale gives: use another name"

    def code(self, params: PythonParams, beside: str) -> str:
        """The digest of a function of the project, from its source. A `Dag` brings its own."""
        if params.call == DAG_CALL:
            return ""
        from swale.definition.python.modules import CallDigests

        if self._digests is None or not self._digests.holds_for(beside):
            self._digests = CallDigests(beside)
        module, _, function = params.call.partition(":")
        return self._digests.of(module, function.partition(".")[0])

    def anticipate(self, attempt: Attempt[PythonParams]) -> None:
        """Send the call ahead to the worker that is next in line."""
        call, names = _call_for(attempt)
        self._prepared = attempt, call, names
        if not names:
            self._pool.send_ahead(attempt, call)

    def run(self, attempt: Attempt[PythonParams]) -> Awaitable[Outcome]:
        """Hand the attempt to a worker."""
        attempt.overdue = OVERDUE
        prepared, self._prepared = self._prepared, None
        call, names = prepared[1:] if prepared and prepared[0] is attempt else _call_for(attempt)
        return self._with_tables(attempt, call, names) if names else self._call(attempt, call)

    async def close(self) -> None:
        """End the workers."""
        await self._pool.close()

    async def _with_tables(
        self, attempt: Attempt[PythonParams], call: Call, names: Collection[str]
    ) -> Outcome:
        call.tables = {name: os.path.abspath(await attempt.fetch(name)) for name in sorted(names)}
        return await self._call(attempt, call)

    def _call(self, attempt: Attempt[PythonParams], call: Call) -> asyncio.Future[Outcome]:
        result: asyncio.Future[Outcome] = attempt.host.loop.create_future()
        self._send(attempt, call, result)
        return result

    def _send(self, attempt: Attempt[PythonParams], call: Call, result: asyncio.Future[Outcome]) -> None:
        try:
            self._pool.begin(attempt, call, partial(self._answered, attempt, call, result))
        except OSError as error:
            result.set_result(unstarted(attempt.site.place.python, error))

    def _answered(
        self,
        attempt: Attempt[PythonParams],
        call: Call,
        result: asyncio.Future[Outcome],
        worker: Worker,
        answer: Reply | Failed,
    ) -> None:
        stopped = result.done()
        if stopped or isinstance(answer, Failed) or answer.last:
            worker.retire()
        else:
            self._pool.put_back(worker, attempt.host.loop)
        if stopped:
            return
        if isinstance(answer, Failed):
            result.set_result(answer)
        elif answer.verdict is Verdict.OUTDATED:
            self._send(attempt, call, result)
        elif answer.tables:
            _keep_tables(attempt, answer, result)
        else:
            result.set_result(outcome_of_reply(answer))
            attempt.conclude()


def _call_for(attempt: Attempt[PythonParams]) -> tuple[Call, Collection[str]]:
    """The call, and the names of the tables that must be fetched for it."""
    params, call = attempt.params, call_of(attempt.job)
    if params.call != DAG_CALL:
        call.target = params.call
        call.kwargs = {name: _argument(name, value, attempt.scope) for name, value in params.kwargs.items()}
    values = (*call.kwargs.values(), call.item or b"")
    if attempt.inputs.mention_tables or any(map(tables.mentioned, values)):
        return call, {name for data in (*values, *call.inputs.values()) for name in tables.names(data)}
    return call, ()


def _keep_tables(attempt: Attempt[Any], reply: Reply, result: asyncio.Future[Outcome]) -> None:
    """Move the result's tables into the store, and only then let it count."""
    try:
        # As the attempt's own files they outlive the worker, and are removed whatever happens next.
        files = {name: Path(path).replace(attempt.temporary()) for name, path in reply.tables.items()}
    except OSError as error:
        result.set_result(Failed(f"cannot keep the function's table: {error}", transient=True))
        return

    async def keep() -> None:
        for name, path in files.items():
            await attempt.keep(path, name.rpartition("/")[2])

    def kept(task: asyncio.Task[None]) -> None:
        error = None if task.cancelled() else task.exception()
        if result.done():
            return
        if error is None:
            result.set_result(outcome_of_reply(reply))
        else:
            result.set_exception(error)

    task = attempt.host.loop.create_task(keep())
    task.add_done_callback(kept)
    result.add_done_callback(lambda _: task.cancel())


def _argument(name: str, value: Any, scope: Scope) -> bytes:
    try:
        return msgspec.json.encode(_rendered(value, scope))
    except UnicodeEncodeError:
        raise PermanentError(
            f"`kwargs.{name}` refers to a variable that is not UTF-8: read it from `os.environ` instead"
        ) from None


def _rendered(value: Any, scope: Scope) -> Any:
    """The value with each string rendered. The loader has bounded its depth."""
    if isinstance(value, dict):
        return {key: _rendered(part, scope) for key, part in value.items()}
    if isinstance(value, list):
        return [_rendered(part, scope) for part in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    from swale.definition.templates import parse_template
    from swale.flow.references import resolve

    template = parse_template(value)
    return resolve(template.lone, scope) if template.lone else template.render(scope)
