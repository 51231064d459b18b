"""One call of a function, from its arguments to its reply. Workers and `Dag.execute` both go through it."""

import os
from collections import UserDict
from typing import Any

import msgspec

from swale.definition.python.signature import CONTEXT, ITEM, Function, Signature, signature_of
from swale.errors import PermanentError, Skip, SwaleError, UserError, did_you_mean
from swale.limits import overlong_input
from swale.operators.python import parquet
from swale.operators.python.cancel import CancelToken
from swale.operators.python.context import Context
from swale.operators.python.contracts import Load, Mismatch, annotation_of, decode
from swale.operators.python.messages import Call, Reply, Run, Verdict
from swale.operators.python.values import Encoding
from swale.phrases import command_on


class BrokenContract(SwaleError):
    """A function cannot be called with what it is given, or what it returned cannot be kept."""


class Misfit(BrokenContract):
    """The code on disk is not that which the run's graph was made from."""

    def __init__(self, problem: str, run: Run, hint: str = "") -> None:
        again, publish = (
            command_on("run", run.file, run.graph, run.partition),
            command_on("publish", run.file, run.graph),
        )
        super().__init__(
            f"the code does not fit this run's graph: {problem}{hint or '.'} Once the files are right, "
            f"move the run to them with `{again} --rerun failed`, or under a daemon "
            f"with `{publish}` and `swale rerun {run.graph} {run.partition} --current`"
        )


class Invocation:
    """Makes a function's arguments from a call, and a reply from its result."""

    __slots__ = ("_call", "_folder", "_run", "context", "function", "token")

    def __init__(self, function: Function, call: Call, run: Run, folder: os.PathLike[str] | str) -> None:
        """Tables in the result are written into `folder`."""
        self.function = function
        self._call = call
        self._run = run
        self._folder = folder
        self.token = CancelToken()
        self.context: Context | None = None

    @property
    def watches_cancel(self) -> bool:
        """Whether the function can be expected to stop once its token is set."""
        return self.context is not None and self.context.watches_cancel

    def arguments(self) -> dict[str, Any]:
        """A value for each parameter that has one, converted to its annotation."""
        signature, call = signature_of(self.function), self._call
        if signature.fault is not None:
            raise BrokenContract(signature.fault)
        arguments: dict[str, Any] = {}
        if call.target is not None:
            self._add_kwargs(signature, arguments)
        for name in signature.names:
            if name in arguments:
                continue
            if name == CONTEXT:
                arguments[name] = self._make_context()
            elif name == ITEM and call.item is not None:
                arguments[name] = self._converted(call.item, name, "the item")
            elif name in call.inputs:
                arguments[name] = self._input(name, name)
            elif name in signature.required:
                arguments[name] = self._missing(name)
        if signature.rest is not None and call.target is None:
            others = [name for name in call.inputs if name not in arguments]
            arguments.update({name: self._input(name, signature.rest) for name in others})
        return arguments

    def returned(self, value: Any) -> Reply:
        """The reply for a result, which is converted to the return annotation."""
        encoding = Encoding(self._call.name, self._folder)
        try:
            output = encoding.encode(value)
            annotation = annotation_of(self.function, "return")
            if annotation is not Any:
                output = encoding.encode(
                    decode(output, annotation, lambda name, _: encoding.tables.get(name))
                )
        except BaseException as error:
            encoding.discard()
            what = f"the result of `{self._call.node}`"
            if isinstance(error, Mismatch):
                note = " (NaN and infinity are stored as null)" * ("float`, got `null" in str(error))
                raise BrokenContract(f"{what} does not fit its return annotation: {error}{note}") from None
            if isinstance(error, UserError):
                raise BrokenContract(f"{what} cannot be stored: {error}") from None
            raise
        return Reply(Verdict.RETURNED, output, "", encoding.files)

    def _add_kwargs(self, signature: Signature, arguments: dict[str, Any]) -> None:
        target = self._call.target
        if signature.positional_only:
            name = signature.positional_only[0]
            raise BrokenContract(f"`{target}` takes `{name}` by position only, and is called by names")
        for name, data in self._call.kwargs.items():
            parameter = name if name in signature.names else signature.rest
            if parameter is None:
                problem = f"`kwargs` gives `{name}`, and `{target}` has no such parameter"
                raise Misfit(problem, self._run, did_you_mean(name, signature.names))
            # Much of what a template gives is text, whatever it spells.
            arguments[name] = self._converted(data, parameter, f"`kwargs.{name}`", strict=False)

    def _input(self, name: str, parameter: str) -> Any:
        call = self._call
        if name in call.overlong:
            raise BrokenContract(overlong_input(name))
        return self._converted(call.inputs[name], parameter, f"edge `{name}` -> `{call.node}`: the input")

    def _converted(self, data: bytes, parameter: str, what: str, *, strict: bool = True) -> Any:
        try:
            return decode(data, annotation_of(self.function, parameter), _loader(self._call), strict=strict)
        except Mismatch as error:
            advice = "; annotate it with `| None` if it may be absent or skipped" * (data == b"null")
            raise BrokenContract(f"{what} does not fit parameter `{parameter}`: {error}{advice}") from None
        except UserError as error:
            raise BrokenContract(f"{what} cannot be read: {error}") from None

    def _missing(self, name: str) -> Any:
        call = self._call
        if name in call.absent:
            return self._converted(
                b"null", name, f"edge `{name}` -> `{call.node}`: no output was made, and None"
            )
        if call.target is None:
            raise Misfit(f"`{call.node}` takes `{name}`, which is not one of its upstreams", self._run)
        givers = "`kwargs` does not give" if call.item else "neither `kwargs` nor an upstream's name gives"
        raise Misfit(f"`{call.target}` takes `{name}`, which {givers}", self._run)

    def _make_context(self) -> Context:
        call, run = self._call, self._run
        self.context = Context(
            graph=run.graph,
            node=call.node,
            partition=run.partition,
            interval=run.interval,
            scheduled_for=run.scheduled_for,
            params=msgspec.json.decode(run.params),
            run_id=call.run_id,
            attempt=call.attempt,
            idempotency_key=call.key,
            inputs=lambda: _all_inputs(call),
            item=None if call.item is None else decode(call.item, Any, _loader(call)),
            cancel=self.token,
        )
        return self.context


def raised(error: BaseException) -> tuple[Reply, str]:
    """The reply for an exception, and the traceback to log."""
    if isinstance(error, Skip):
        return Reply(Verdict.SKIPPED, message=_text(str(error)) or "its function raised `Skip`"), ""
    if isinstance(error, BrokenContract):
        verdict = Verdict.FINAL if isinstance(error, Misfit) else Verdict.PERMANENT
        return Reply(verdict, message=_text(str(error))), ""
    from swale.definition.python.tracebacks import Trace

    trace = Trace(error)
    headline = trace.headline
    if isinstance(error, SystemExit):
        headline = f"the function called sys.exit({error.code!r}): return to succeed, or raise to fail"
    verdict = Verdict.PERMANENT if isinstance(error, PermanentError) else Verdict.TRANSIENT
    return Reply(verdict, message=_text(headline + trace.where())), trace.whole()


class _PartlyKept(UserDict[str, Any]):
    """Inputs of which some were text too long to keep. Reading one of those fails."""

    overlong: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Any:
        if name in self.overlong:
            raise BrokenContract(overlong_input(name))
        return super().__getitem__(name)


def _all_inputs(call: Call) -> Any:
    inputs = {name: decode(data, Any, _loader(call)) for name, data in call.inputs.items()}
    if not call.overlong:
        return inputs
    guarded = _PartlyKept(inputs)
    guarded.overlong = call.overlong
    return guarded


def _loader(call: Call) -> Load:
    return lambda name, kind: parquet.read(name, call.tables[name], kind)


def _text(message: str) -> str:
    """Without the lone surrogates that a file's name may bring into a message."""
    return message.encode(errors="backslashreplace").decode()
