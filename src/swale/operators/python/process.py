"""The engine's end of one worker."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Callable
from select import PIPE_BUF
from typing import Any

import msgspec
from msgspec.structs import replace

from swale import __version__
from swale.operators.attempt import Attempt
from swale.operators.groups import LINGER, Group
from swale.operators.job import Failed, Job, RunInfo
from swale.operators.pipes import Drain, Feed, close_all, open_pipes
from swale.operators.program import TAIL_BYTES, signal_name
from swale.operators.python.calls import run_of
from swale.operators.python.messages import EMPTY, HEADER, Call, Reply, framed, read_reply

# Any Python can read this. It takes the working directory off the path, which `-c` puts there.
_START = """\
import gc, sys
gc.disable()
sys.path[:] = filter(None, sys.path)
try:
    from swale.operators.python.worker import main
except ImportError as error:
    sys.exit(str(error))
gc.freeze()
gc.enable()
main(*sys.argv[1:])
"""

Answered = Callable[["Worker", Reply | Failed], None]


def unstarted(python: str, error: Exception) -> Failed:
    """The failure of an attempt whose worker could not be started."""
    reason = error.strerror if isinstance(error, OSError) else error
    return Failed(f"cannot start a worker with {python}: {reason}", transient=True)


class Worker:
    """A worker's process group and pipes. What it prints goes to the log of the attempt that has it."""

    def __init__(self, attempt: Attempt[Any], folder: str, exited: Callable[[Worker], None]) -> None:
        """Start a worker where that attempt runs, for the project in `folder`, or raise OSError."""
        host, site = attempt.host, attempt.site
        self.usable = True
        self._loop = host.loop
        self._python = site.place.python
        self._on_exit = exited
        self._attempt: Attempt[Any] | None = None
        self._answered: Answered | None = None
        self._let_go: Callable[[], None] | None = None
        self._run: RunInfo | None = None
        self._inputs: dict[str, bytes] | None = None
        self._ahead: Call | None = None
        self._feed: Feed | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._received = bytearray()
        self._started = False
        self._tail = b""
        self._scratch = tempfile.mkdtemp(prefix="worker-", dir=host.groups.directory)
        ours: list[int] = []
        theirs: list[int] = []
        try:
            ours, theirs = open_pipes(True, False, False)
            self.group = host.groups.spawn(
                [self._python, "-uc", _START, __version__, folder, self._scratch, *map(str, theirs[:2])],
                task=attempt.job.task,
                cwd=site.place.workdir,
                env=site.env,
                stdout=theirs[2],
                stderr=theirs[2],
                pass_fds=theirs[:2],
                on_exit=self._exited,
            )
        except BaseException:
            close_all(ours + theirs)
            os.rmdir(self._scratch)
            raise
        self._commands = ours[0]
        os.set_blocking(self._commands, False)
        self._replies = Drain(self._loop, ours[1], self._receive, lambda: False, lambda: None)
        self._output = Drain(self._loop, ours[2], self._printed, self._congested, lambda: None)

    def send_ahead(self, attempt: Attempt[Any], call: Call) -> None:
        """Let it read a call that it is not to make until `begin`, if the pipe takes that whole at once."""
        frame = self._frame(attempt.job, replace(call, ahead=True))
        if self._ahead is None and len(frame) <= PIPE_BUF and self._send(attempt.job, call, frame):
            self._ahead = call

    def begin(self, attempt: Attempt[Any], call: Call, answered: Answered) -> bool:
        """Have it make the call. False if the worker turns out to have died while it was idle."""
        ahead, self._ahead = self._ahead, None
        frame = EMPTY if call is ahead else self._frame(attempt.job, call)
        # One that has not started will tell why by its exit.
        if not self._send(attempt.job, call, frame) and self._started:
            return False
        self._attempt, self._answered, self._let_go = attempt, answered, attempt.hold()
        attempt.borrow(self.group)
        return True

    def retire(self) -> None:
        """Let it exit. An attempt that has it keeps it until the last process of its group is gone."""
        if self.usable:
            self.usable = False
            if self._feed is not None:
                self._feed.close()
            os.close(self._commands)
            self._deadline = self._loop.call_later(LINGER, self.group.end)

    def release(self) -> None:
        """The attempt is done with it."""
        attempt, let_go, self._attempt, self._let_go = self._attempt, self._let_go, None, None
        if attempt is not None and let_go is not None:
            if self.usable:
                # The attempt may yet be stopped, while it stores a table, and by then another has the worker.
                attempt.give_back(self.group)
            let_go()

    def _frame(self, job: Job, call: Call) -> bytes:
        """The call, less what the worker has from the one before."""
        call.run = None if job.run is self._run else msgspec.json.encode(run_of(job.run))
        same = call.item is not None and call.inputs == self._inputs
        return framed(replace(call, inputs={}, same_inputs=True) if same else call)

    def _send(self, job: Job, call: Call, frame: bytes) -> bool:
        """False if nothing reads the pipe. If this raises, the worker is of no more use."""
        self.group.relabel(job.task)
        self._run, self._inputs = job.run, None if call.item is None else call.inputs
        try:
            sent = os.write(self._commands, frame)
        except BrokenPipeError:
            return False
        if sent < len(frame):
            self._feed = Feed(self._loop, os.dup(self._commands), [frame[sent:]])
        return True

    def _receive(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= HEADER and len(received) >= (
            end := HEADER + int.from_bytes(received[:HEADER])
        ):
            body = received[HEADER:end]
            del received[:end]
            if body:
                # The worker wrote all of the attempt's output before it replied.
                self._output.flush()
                self._answer(read_reply(body))
            else:
                self._started = True

    def _answer(self, answer: Reply | Failed) -> None:
        answered, self._answered = self._answered, None
        if answered is not None:
            answered(self, answer)

    def _printed(self, data: bytes) -> None:
        if self._attempt is not None:
            shown = self._attempt.log.write(data)
            if not self._started:
                self._tail = (self._tail + shown)[-TAIL_BYTES:]

    def _congested(self) -> bool:
        return self._attempt is not None and self._attempt.log.congested()

    def _exited(self, group: Group) -> None:
        self._replies.close()
        self._output.flush()
        self.retire()
        self._on_exit(self)
        if self._answered is not None:
            error = group.error
            self._answer(self._death(group.status or 0) if error is None else unstarted(self._python, error))
        group.when_gone(self._gone)

    def _gone(self) -> None:
        self._output.close()
        if self._deadline is not None:
            self._deadline.cancel()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self.release()

    def _death(self, status: int) -> Failed:
        if not self._started and status >= 0:
            said = self._tail.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {status}"
            return Failed(
                f"{self._python} cannot run swale's worker ({said}): install swale {__version__} for that "
                "interpreter, or name another in the graph's `python`"
            )
        if status >= 0:
            what = f"exited with {status}, as on `os._exit`: return to succeed, or raise to fail"
        elif status == -signal.SIGKILL:
            what = (
                "was killed (SIGKILL), most likely for lack of memory: hold less at a time, "
                "or run fewer nodes at once"
            )
        elif -status in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE):
            what = (
                f"crashed ({signal_name(-status)}), most likely in a C extension: "
                "the log shows the line that called it"
            )
        else:
            what = f"was ended by a signal ({signal_name(-status)}) that swale did not send: find who sent it"
        return Failed(f"the function's worker process {what}", transient=True)
