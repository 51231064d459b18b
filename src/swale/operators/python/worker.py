"""The process that calls functions, one at a time. Its start is waited for, so it imports little."""

import contextlib
import faulthandler
import io
import logging
import os
import resource
import signal
import sys
from collections.abc import Coroutine
from types import CoroutineType, FrameType
from typing import Any, NoReturn

import msgspec

from swale import __version__
from swale.limits import OUTPUT_BYTES
from swale.operators.python.functions import Functions
from swale.operators.python.invocation import Invocation, Misfit, raised
from swale.operators.python.messages import EMPTY, HEADER, Call, Reply, Run, Verdict, framed, read_call

_PR_SET_CHILD_SUBREAPER = 36
_LOG = 2


class _Stop(SystemExit):
    """Unwinds a function that does not watch its token. Neither `except Exception` nor asyncio catches it."""


def main(version: str, folder: str, scratch: str, commands: str, replies: str) -> None:
    """Serve the project in `folder` over two pipes, until the first closes. Tables are put in `scratch`."""
    if version != __version__:
        sys.exit(f"it has swale {__version__}, and the engine has {version}")
    del sys.argv[1:]
    _prepare_output()
    for descriptor in (commands, replies):
        os.set_inheritable(int(descriptor), False)
    with (
        contextlib.suppress(BrokenPipeError),
        open(int(commands), "rb") as reading,
        open(int(replies), "wb") as writing,
    ):
        _Worker(folder, scratch).serve(reading, writing)


class _Worker:
    def __init__(self, folder: str, scratch: str) -> None:
        self._scratch = scratch
        self._pid = os.getpid()
        self._workdir = os.getcwd()
        self._adopts = _adopt_orphans()
        self._loop: Any = None
        self._busy = self._stopping = False
        self._invocation: Invocation | None = None
        signal.signal(signal.SIGTERM, self._terminated)
        _leave_forks_terminable()
        self._functions = Functions(folder)

    def serve(self, commands: io.BufferedReader, replies: io.BufferedWriter) -> None:
        replies.write(EMPTY)
        replies.flush()
        inputs: dict[str, bytes] = {}
        ahead = False
        while header := commands.read(HEADER):
            if header == EMPTY:
                assert ahead, "no call was sent ahead"
                ahead = False
            else:
                size = int.from_bytes(header)
                if len(header) < HEADER or len(body := commands.read(size)) < size:
                    return
                call = read_call(body)
                if call.run is not None:
                    run = msgspec.json.decode(call.run, type=Run)
                inputs = call.inputs = inputs if call.same_inputs else call.inputs
                if ahead := call.ahead:
                    continue
            reply = self._answer(call, run)
            replies.write(framed(reply))
            replies.flush()
            if reply.last:
                return

    def _answer(self, call: Call, run: Run) -> Reply:
        if self._functions.outdated():
            return Reply(Verdict.OUTDATED, last=True)
        streams = sys.stdout, sys.stderr
        try:
            try:
                self._busy = True
                reply = self._call(call, run)
            finally:
                self._busy = False
        except BaseException as error:
            reply = self._failed(error)
        if os.getpid() != self._pid:  # The function forked, and both processes came back from it.
            os._exit(0 if reply.verdict is Verdict.RETURNED else 1)
        if self._stopping:
            _die()
        self._invocation = None
        sys.stdout, sys.stderr = streams
        reply.last = reply.last or not self._tidy()
        return reply

    def _call(self, call: Call, run: Run) -> Reply:
        function = self._functions.find(call, run)
        invocation = self._invocation = Invocation(function, call, run, self._scratch)
        value = function(**invocation.arguments())
        if type(value) is CoroutineType:
            value = self._await(value)
        reply = invocation.returned(value)
        # One byte too many is enough for the engine to refuse it.
        reply.output = reply.output[: OUTPUT_BYTES + 1]
        return reply

    def _failed(self, error: BaseException) -> Reply:
        if isinstance(error, Misfit) and self._functions.outdated(now=True):
            return Reply(Verdict.OUTDATED, last=True)
        reply, trace = raised(error)
        if isinstance(error, _Stop):
            trace = trace.rstrip().rpartition("\n")[0] + "\nThe attempt was stopped here.\n"
        with contextlib.suppress(OSError), open(_LOG, "wb", closefd=False) as log:
            log.write(trace.encode(errors="backslashreplace"))
        # What an import that failed has left behind is not to be trusted.
        reply.last = self._invocation is None or isinstance(error, MemoryError)
        return reply

    def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """One loop serves every call, because a module's clients and locks belong to the first they meet."""
        import asyncio

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self._loop)
        task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if left := asyncio.all_tasks(self._loop):
                for other in left:
                    other.cancel()
                self._loop.run_until_complete(asyncio.wait(left))

    def _tidy(self) -> bool:
        """Undo what would reach into the next attempt. False if that takes a new worker."""
        try:
            sys.stdout.flush()
            os.chdir(self._workdir)
        except OSError, ValueError:
            return False
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            # Where orphans go to `init`, any child that there was may have left some.
            return self._adopts or not resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        return False

    def _terminated(self, number: int, frame: FrameType | None) -> None:
        if not self._busy:
            _die()
        self._stopping = True
        if self._invocation is not None:
            watches = self._invocation.watches_cancel
            self._invocation.token.cancel()
            if watches:
                return
        raise _Stop


def _die() -> NoReturn:
    """End by SIGTERM, with no reply: the engine may be stopping too, and then this spends no retry."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)
    os._exit(128 + signal.SIGTERM)


def _prepare_output() -> None:
    """The interpreter was started with `-u`, so neither Python nor C's stdio holds anything back."""
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    faulthandler.enable(all_threads=False)
    # With no handler on the root logger, the user's own `basicConfig` still takes effect.
    logging.lastResort = logging.StreamHandler()
    logging.lastResort.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    logging.root.setLevel(logging.INFO)


def _leave_forks_terminable() -> None:
    """Let SIGTERM end a forked process, as `multiprocessing` expects.

    The signal is held back across the fork, since Python forgets one that a new process caught before it ran.
    """

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})

    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM}),
        after_in_parent=release,
        after_in_child=release,
    )


def _adopt_orphans() -> bool:
    """Become the parent of every orphaned descendant, so that having no child means having none at all."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
