"""What a group of benchmarks is given: the settings, a scratch folder, and ways to run and time swale."""

import itertools
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

import swale
from benchmarks.figures import Unverified

SWALE = str(Path(sys.executable).with_name("swale"))
_STOPWATCH = Path(__file__).with_name("stopwatch.py")


class Timing(NamedTuple):
    """Of a whole command. `megabytes` is the peak resident memory of its largest process."""

    seconds: float
    megabytes: float
    stdout: str


class Bench:
    """A group's module has `measure(bench)`, which yields `Figure`s."""

    def __init__(
        self,
        folder: Path,
        *,
        quick: bool = False,
        peers: Sequence[str] = (),
        workflows: Path | None = None,
        minutes: float | None = None,
    ) -> None:
        self.folder = folder
        self.quick = quick
        self.peers = peers
        self.workflows = workflows
        self.minutes = minutes
        self._serials = itertools.count()

    def size[T](self, full: T, quick: T) -> T:
        """One of the two, by the setting."""
        return quick if self.quick else full

    def path(self, name: str) -> Path:
        """A path in the scratch folder that nothing has yet."""
        return self.folder / f"n{next(self._serials)}_{name}"

    def file(self, name: str, text: str) -> Path:
        """A new file."""
        path = self.path(name)
        path.write_text(text)
        return path

    def time(self, *command: object, env: Mapping[str, str] | None = None, status: int = 0) -> Timing:
        """Run a command in the scratch folder. Its output goes to a file, so that no reader slows it."""
        words, report, out = [str(word) for word in command], self.path("timing"), self.path("stdout")
        with out.open("w") as stdout:
            done = subprocess.run(
                [sys.executable, "-IS", _STOPWATCH, report, *words],
                cwd=self.folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
            )
        if done.returncode != status:
            said = out.read_text()[-1000:] + done.stderr[-3000:]
            raise Unverified(f"`{shlex.join(words)}` exited with {done.returncode}:\n{said}")
        seconds, megabytes = map(float, report.read_text().split())
        return Timing(seconds, megabytes, out.read_text())

    def swale(self, *arguments: object, store: object, status: int = 0) -> Timing:
        """Run a swale command on a store."""
        return self.time(SWALE, *arguments, env={"SWALE_STORE": str(store)}, status=status)

    @contextmanager
    def daemon(self, store: object, *options: object) -> Iterator[psutil.Process]:
        """A `swale daemon` on a store that exists, from when it has registered."""
        log = self.path("daemon.log")
        command = [SWALE, "daemon", "--store", str(store), "--grace", "0s", *map(str, options)]
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            ) as process,
        ):
            try:
                with swale.Client(str(store)) as client:
                    until("the daemon's start", lambda: client.engines() or process.poll() is not None)
                if process.poll() is None:
                    yield psutil.Process(process.pid)
            finally:
                process.terminate()
        if process.returncode != 0:
            raise Unverified(f"the daemon exited with {process.returncode}:\n{log.read_text()[-3000:]}")


def until[T](what: str, condition: Callable[[], T], *, every: float = 0.005, seconds: float = 120) -> T:
    """The condition's value once it is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Unverified(f"{what} has not happened after {seconds:.0f} s")
        time.sleep(every)
    return value


def stopwatch(call: Callable[[], object]) -> float:
    """The seconds that a call takes."""
    began = time.perf_counter()
    call()
    return time.perf_counter() - began
