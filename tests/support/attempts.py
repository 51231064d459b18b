"""Runs single jobs on a real local executor, whose loop has a thread of its own."""

import asyncio
import itertools
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

import msgspec
import uvloop

from support.store_processes import eventually
from swale.definition.graph import Node
from swale.definition.place import Place
from swale.engine.local import LocalExecutor
from swale.operators.job import Job, RunInfo, Succeeded
from swale.operators.registry import OperatorSet
from swale.store.logs import read_log
from swale.store.opening import open_store

PATIENCE = 30


def until(condition, what="the condition"):
    """`eventually`, at the pace of a single attempt."""
    return eventually(condition, PATIENCE, what=what, pause=0.005)


def alive(pid):
    """Whether a process exists and is no zombie."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def pid_in(path):
    """The process id that a program writes to a file, once it is there."""
    return int(until(lambda: path.exists() and path.read_text().strip(), f"a process id in {path.name}"))


def value(outcome):
    """The output of an outcome that must be a success."""
    assert isinstance(outcome, Succeeded), outcome
    return msgspec.json.decode(outcome.output)


class Bench:
    """An executor with a store and a working directory under `root`."""

    def __init__(self, root, operators=None, new_loop=uvloop.new_event_loop, engine="e1"):
        self.workdir = Path(root) / "work"
        self.workdir.mkdir(exist_ok=True)
        self.place = Place(None, str(self.workdir), sys.executable)
        self.store = open_store(str(Path(root) / "store"), create=True)
        self.operators = operators or OperatorSet.builtin()
        self.executor = LocalExecutor(self.store, engine, self.operators)
        self.loop = new_loop()
        self._errors = []
        self.loop.set_exception_handler(lambda _, context: self._errors.append(context))
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self._numbers = itertools.count(1)

    def job(self, operator, params, *, node=None, run=None, inputs=None, **fields):
        """A job of node `n` in graph `g`. `node` and `run` hold more fields for those two."""
        number = next(self._numbers)
        run = {"graph": "g", "partition": "20260915", "place": self.place} | (run or {})
        defaults = {"run_id": "g-20260915-n-r0", "attempt": 1, "key": "key-1", "task": f"task/{number}"}
        return Job(
            run=RunInfo(**run),
            node=Node("n", operator, "fingerprint", params, **(node or {})),
            name=f"g/n/{number}",
            inputs={name: msgspec.json.encode(output) for name, output in (inputs or {}).items()},
            **(defaults | fields),
        )

    def shell(self, command, params=None, **fields):
        """A job of the `shell` operator."""
        return self.job("shell", {"command": command} | (params or {}), **fields)

    def call(self, function, *arguments):
        """Call a function on the loop."""

        async def call():
            return function(*arguments)

        return asyncio.run_coroutine_threadsafe(call(), self.loop).result(PATIENCE)

    def start(self, job):
        """Start a job. The future gives its outcome."""
        outcome = Future()

        def done(finished, result):
            assert finished is job
            outcome.set_result(result)

        def start():
            self.executor.start(job, done)
            assert not outcome.done()

        self.call(start)
        return outcome

    def run(self, job):
        """The outcome of a job."""
        return self.start(job).result(PATIENCE)

    def stop(self, job):
        """Tell the executor to stop a job."""
        self.call(self.executor.stop, job)

    def log(self, job):
        """The job's log so far."""
        parts, offset = [], 0
        while (read := read_log(self.store, job.name, offset))[0]:
            parts.append(read[0])
            offset = read[1]
        return b"".join(parts)

    def close(self):
        """Close the executor, and check that nothing raised on the loop."""
        if self.loop.is_closed():
            return
        for closing in (self.executor.close, self.loop.shutdown_default_executor):
            asyncio.run_coroutine_threadsafe(closing(), self.loop).result(PATIENCE)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        self.store.close()
        assert not self._errors, self._errors

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()
