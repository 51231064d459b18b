"""Runs a program as an attempt: its streams go to the log, and its status and stdout make the result."""

import asyncio
import errno
import os
import signal
from collections.abc import Mapping, Sequence
from typing import Any

from swale.operators.attempt import Attempt
from swale.operators.groups import LINGER, Group
from swale.operators.job import Failed
from swale.operators.operator import ParamFault
from swale.operators.pipes import Drain, Feed, close_all, open_pipes
from swale.operators.stdout import Stdout

TAIL_BYTES = 512
"""How much of stderr, or of a response, an error quotes."""

_PASSING = {errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.ETXTBSY}


def run_program(
    attempt: Attempt[Any],
    argv: Sequence[str],
    *,
    env: Mapping[bytes, bytes] | None = None,
    stdin: bytes | Sequence[bytes] | None = None,
    executable: str | None = None,
) -> asyncio.Future[Any]:
    """Run a program in the attempt's directory. The future gives its output, or an outcome such as `Failed`.

    `env` is added to the attempt's environment. `stdin` may be in pieces; without it, the program reads
    the null device.
    """
    attempt.overdue = f"`{argv[0]}` did not exit"
    for name in attempt.job.overlong:
        attempt.log.line(f"swale: the input `{name}` has null in place of text that was too long to keep")
    program = _Program(attempt, argv[0])
    try:
        program.start(argv, env or {}, [stdin] if isinstance(stdin, bytes) else stdin, executable)
    except OSError as error:
        program.result.set_result(_unstarted(argv[0], error))
    return program.result


def declared_env(attempt: Attempt[Any], env: Mapping[str, str]) -> dict[bytes, bytes]:
    """A node's `env` table, rendered. The secrets in it are masked from now on."""
    rendered = {name: attempt.render(value) for name, value in env.items()}
    attempt.conceal_variables(rendered)
    return {os.fsencode(name): os.fsencode(value) for name, value in rendered.items()}


def env_faults(env: Mapping[str, str]) -> list[ParamFault]:
    """What is wrong with the names in a node's `env` table."""
    return [
        (("env", name), f"`{name}` is not a name for an environment variable")
        for name in env
        if not name or "=" in name or "\0" in name
    ]


class _Program:
    """It goes on after its future is cancelled, so that a program's last words reach the log."""

    _stdout: Stdout | None = None
    _tail = b""
    _feed: Feed | None = None
    _linger: asyncio.TimerHandle | None = None
    _status = 0
    _awaited = 3  # Two pipes and the exit.

    def __init__(self, attempt: Attempt[Any], name: str) -> None:
        self.result: asyncio.Future[Any] = attempt.host.loop.create_future()
        self._attempt = attempt
        self._name = name

    def start(
        self,
        argv: Sequence[str],
        env: Mapping[bytes, bytes],
        stdin: Sequence[bytes] | None,
        executable: str | None,
    ) -> None:
        attempt = self._attempt
        site, loop = attempt.site, attempt.host.loop
        ours, theirs = open_pipes(False, False) if stdin is None else open_pipes(False, False, True)
        try:
            group = attempt.host.groups.spawn(
                argv,
                task=attempt.job.task,
                cwd=site.place.workdir,
                env={**site.env, **env},
                executable=executable,
                stdin=None if stdin is None else theirs[2],
                stdout=theirs[0],
                stderr=theirs[1],
                on_exit=self._exited,
            )
        except BaseException:
            close_all(ours + theirs)
            raise
        attempt.own(group)
        self._let_go = attempt.hold()
        self._drains: tuple[Drain, ...] = (
            Drain(loop, ours[0], self._printed, self._congested, self._one_ended),
            Drain(loop, ours[1], self._complained, self._congested, self._one_ended),
        )
        if stdin is not None:
            self._feed = Feed(loop, ours[2], stdin)

    def _printed(self, data: bytes) -> None:
        if self._stdout is None:
            self._stdout = Stdout()
        self._stdout.add(data)
        self._attempt.log.write(data, "stdout")

    def _complained(self, data: bytes) -> None:
        self._tail = (self._tail + self._attempt.log.write(data, "stderr"))[-TAIL_BYTES:]

    def _congested(self) -> bool:
        return self._attempt.log.congested()

    def _exited(self, group: Group) -> None:
        self._status = group.status or 0
        if group.error is not None and not self.result.done():
            self.result.set_result(_unstarted(self._name, group.error))
        for drain in self._drains:
            drain.flush()
        if self._awaited > 1 and self.result.cancelled():
            # The rest of the group has its grace to clean up in, and a closed pipe would cut that short.
            group.when_gone(self._close_pipes)
        elif self._awaited > 1:
            self._linger = self._attempt.host.loop.call_later(LINGER, self._close_pipes)
            self._attempt.last_call = self._close_pipes
        self._one_ended()

    def _close_pipes(self) -> None:
        for drain in self._drains:
            drain.close()

    def _one_ended(self) -> None:
        self._awaited -= 1
        if self._awaited:
            return
        self._drains = ()
        if self._linger is not None:
            self._linger.cancel()
        if self._feed is not None:
            self._feed.close()
        if not self.result.done():
            self.result.set_result(self._failure() if self._status else self._output())
        self._let_go()

    def _output(self) -> Any:
        return None if self._stdout is None else self._stdout.output(self._name)

    def _failure(self) -> Failed:
        tail = (self._tail + self._attempt.log.finish("stderr")).decode(errors="replace").rstrip("\r\n")
        if self._status > 0:
            transient = self._status == os.EX_TEMPFAIL
            return Failed(f"`{self._name}` exited with {self._status}: {tail}", transient)
        return Failed(f"`{self._name}` was terminated by a signal ({signal_name(-self._status)}): {tail}")


def signal_name(number: int) -> str:
    """Such as `SIGKILL`."""
    try:
        return signal.Signals(number).name
    except ValueError:
        return str(number)


def _unstarted(name: str, error: Exception) -> Failed:
    if not isinstance(error, OSError):
        return Failed(f"cannot start `{name}`: {error}")
    reason = error.strerror or str(error)
    if error.errno == errno.E2BIG:
        reason += "; have it read large values from its inputs, and not from an argument or a variable"
    elif error.errno == errno.ENOEXEC:
        reason += "; a script needs a first line such as `#!/bin/sh`"
    elif error.filename not in (None, name):
        reason += f": {os.fsdecode(error.filename)}"
    return Failed(f"cannot start `{name}`: {reason}", transient=error.errno in _PASSING)
