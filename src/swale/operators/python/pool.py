"""The warm workers of one engine."""

import asyncio
import os
from typing import Any

from swale.definition.place import Place
from swale.operators.attempt import Attempt
from swale.operators.python.messages import Call
from swale.operators.python.process import Answered, Worker

IDLE = 30.0
"""The seconds after which a worker with nothing to do ends."""
MOST_IDLE = 16
"""Starting a worker beside this many idle ones, which serve other projects, ends the longest idle."""

_Project = tuple[str, str, str]


class Pool:
    """Starts workers on demand, and hands an idle one to the next attempt of its project."""

    def __init__(self, idle: float) -> None:
        self._idle_for = idle
        self._projects: dict[Worker, _Project] = {}
        self._places: dict[Place, _Project] = {}
        self._idle: dict[_Project, dict[Worker, None]] = {}
        self._idle_since: dict[Worker, float] = {}
        self._sweep: asyncio.TimerHandle | None = None

    def send_ahead(self, attempt: Attempt[Any], call: Call) -> None:
        """Show the call to the worker that `begin` would take now, if there is one. It stays idle."""
        if idle := self._idle.get(self._project(attempt)):
            worker = next(reversed(idle))
            try:
                worker.send_ahead(attempt, call)
            except OSError:
                self._retire(worker)

    def begin(self, attempt: Attempt[Any], call: Call, answered: Answered) -> None:
        """Have a worker make the call, or raise OSError if none can be started."""
        project = self._project(attempt)
        idle = self._idle.setdefault(project, {})
        while idle:
            # The one that was used last, so that those which are not needed grow idle.
            worker, _ = idle.popitem()
            del self._idle_since[worker]
            if self._begin_on(worker, attempt, call, answered):
                return
        if len(self._idle_since) >= MOST_IDLE:
            self._retire(next(iter(self._idle_since)))
        worker = Worker(attempt, project[0], self._forget)
        self._projects[worker] = project
        self._begin_on(worker, attempt, call, answered)

    def put_back(self, worker: Worker, loop: asyncio.AbstractEventLoop) -> None:
        """The worker has answered, and can take another call."""
        worker.release()
        self._idle[self._projects[worker]][worker] = None
        self._idle_since[worker] = loop.time()
        if self._sweep is None:
            self._sweep = loop.call_later(self._idle_for, self._retire_idle, loop)

    async def close(self) -> None:
        """Let every worker exit, and wait until it has."""
        if self._sweep is not None:
            self._sweep.cancel()
            self._sweep = None
        workers = list(self._projects)
        for worker in workers:
            self._retire(worker)
        for worker in workers:
            gone = asyncio.Event()
            worker.group.when_gone(gone.set)
            await gone.wait()

    def _begin_on(self, worker: Worker, attempt: Attempt[Any], call: Call, answered: Answered) -> bool:
        try:
            return worker.begin(attempt, call, answered)
        except BaseException:
            # It may hold half a call.
            worker.retire()
            raise

    def _project(self, attempt: Attempt[Any]) -> _Project:
        place = attempt.site.place
        project = self._places.get(place)
        if project is None:
            folder = os.path.dirname(place.file) if place.file else place.workdir
            project = self._places[place] = folder, place.workdir, place.python
        return project

    def _retire_idle(self, loop: asyncio.AbstractEventLoop) -> None:
        self._sweep = None
        for worker, since in list(self._idle_since.items()):
            if (left := since + self._idle_for - loop.time()) > 0:
                self._sweep = loop.call_later(left, self._retire_idle, loop)
                return
            self._retire(worker)

    def _retire(self, worker: Worker) -> None:
        self._withdraw(worker)
        worker.retire()

    def _forget(self, worker: Worker) -> None:
        self._withdraw(worker)
        del self._projects[worker]

    def _withdraw(self, worker: Worker) -> None:
        if self._idle_since.pop(worker, None) is not None:
            del self._idle[self._projects[worker]][worker]
