"""The engine: commit, then act.

A turn takes every outcome that has arrived, lets the chores that are due add to it, asks the scheduler
what starts next, and commits all of that at once. Only then does anything start or get reported. The
engine has no loop of its own and reads no clock but the one it is handed, so a seeded run replays exactly.
"""

from collections import deque
from collections.abc import Callable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from swale.engine.events import Event, Listener
from swale.engine.journal import Journal
from swale.engine.linger import Linger
from swale.engine.runs import Runs
from swale.engine.turn import Turn
from swale.engine.world import NEVER, Chore, World
from swale.operators.job import Job, Outcome, Stopped
from swale.store.records import EngineRecord

Chores = Callable[[World, Runs], Sequence[Chore]]

_OUTCOMES_PER_TURN = 1000
_DUE: Callable[[Chore], float] = attrgetter("due")
_STOPPED = Stopped("its engine was stopped")


class Engine:
    """`plan` and `commit` may block on the store; the rest never does, and belongs to the event loop."""

    def __init__(
        self, world: World, registration: EngineRecord, chores: Chores, listener: Listener | None
    ) -> None:
        self.world = world
        self.runs = Runs(world)
        self._journal = Journal(world.store, replace(registration, done=world.done))
        self._chores = [*chores(world, self.runs), self.runs.gates]
        self._listener = listener
        self._outcomes: deque[tuple[Job, Outcome]] = deque()
        self._started: dict[str, tuple[Job, Turn]] = {}
        self._unprepared: Turn | None = None
        self.linger = Linger(world.clock)
        self._again = True
        self._interrupting = False
        self._wound_up = False
        self.stopping = False
        self.done = False

    def plan(self) -> Turn:
        """Decide the next turn."""
        world, runs, outcomes = self.world, self.runs, self._outcomes
        turn = world.turn = Turn(world.clock.now(), world.clock.monotonic(), self.linger.waited())
        self._again, self._unprepared = False, None
        runs.shares.due = NEVER
        for _ in range(min(len(outcomes), _OUTCOMES_PER_TURN)):
            runs.untended[runs.attempts.end(*outcomes.popleft())] = None
        runs.tend()
        if world.finished and not any(chore.busy for chore in self._chores):
            self.stopping = True
        if self.stopping:
            self._wind_up(turn)
        else:
            self._do_chores(turn)
            runs.admit()
            for task in runs.shares.select():
                if (task.gated and runs.gates.recall(task)) or not runs.attempts.start(task):
                    # That may have changed what is ready, so the rest of the choice is void.
                    runs.touch(task.run.data)
                    runs.tend()
                    self._again = True
                    break
        runs.write()
        runs.shares.write()
        if turn.last:
            self._journal.end(turn)
        self._unprepared = turn
        return turn

    def commit(self, turn: Turn, *, wait: bool = True) -> None:
        """Make the turn durable. After `Busy` or a `StoreError` other than `Revoked`, call it again."""
        began = self.world.clock.monotonic()
        self._journal.commit(turn, wait=wait)
        self.linger.committed(self.world.clock.monotonic() - began)

    def prepare(self) -> None:
        """Use the wait for a commit: if one attempt waits for it and none is live, get that one ready."""
        turn, self._unprepared = self._unprepared, None
        if turn is not None and len(turn.own.starts) == 1 and not self._started:
            self.world.executor.prepare(turn.own.starts[0])

    def act(self, turn: Turn) -> None:
        """Do what the turn decided."""
        executor = self.world.executor
        events: list[Event] = []
        live = len(self._started)
        for change in turn.lost:
            self._again = True
            for undo in change.undo:
                undo()
        for change in turn.own, *turn.contested:
            for job in change.starts:
                if self._interrupting:
                    self._outcomes.append((job, _STOPPED))
                else:
                    self._started[job.name] = job, turn
                    executor.start(job, self._report)
            for job in change.stops:
                if job.name in self._started:
                    executor.stop(job)
            for then in change.then:
                then()
            events += change.events
        if events and self._listener is not None:
            self._listener(events)
        self.linger.acted(turn, len(self._started) - live)
        self.done = turn.last

    def idle_for(self) -> float:
        """The seconds until the next turn, unless an outcome or a signal comes first."""
        world = self.world
        if self._outcomes or self._again:
            return 0.0
        if self.stopping:
            return NEVER if self._started else 0.0
        if world.signalled or (world.finished and not any(chore.busy for chore in self._chores)):
            return 0.0
        wait = min(self.runs.shares.due, min(map(_DUE, self._chores))) - world.clock.monotonic()
        ready = world.queue.next_wake(world.turn.now)
        return max(wait if ready is None else min(wait, ready - world.clock.now()), 0.0)

    def has_chores(self) -> bool:
        """Whether a chore is due in the next turn."""
        return self.world.signalled or min(map(_DUE, self._chores)) <= self.world.clock.monotonic()

    def stop(self) -> None:
        """Start nothing more, and end once the attempts that are running have."""
        self.stopping = True
        self.world.executor.wind_down()

    def interrupt(self) -> None:
        """Stop, and end the attempts that are running. They spend no retry, and run again."""
        self.stop()
        self._interrupting = True
        for job, _ in list(self._started.values()):
            self.world.executor.stop(job)

    @property
    def running(self) -> int:
        """How many attempts are live."""
        return len(self._started)

    def _report(self, job: Job, outcome: Outcome) -> None:
        _, turn = self._started.pop(job.name)
        self.linger.ended(turn)
        self._outcomes.append((job, _STOPPED if self._interrupting and _cut_off(outcome) else outcome))
        self.world.wake()

    def _do_chores(self, turn: Turn) -> None:
        world = self.world
        if world.signalled:
            world.signalled, turn.signalled = False, True
        for chore in self._chores:
            if chore.due <= turn.monotonic or (turn.signalled and chore.listens):
                chore.due = turn.monotonic + chore.period
                with world.tolerating_damage():
                    chore.run()
                self.runs.tend()

    def _wind_up(self, turn: Turn) -> None:
        """Let go of everything in one turn, and end the registration in the next."""
        if self.runs.attempts.flights:
            return
        turn.last, self._wound_up = self._wound_up, True
        for run in list(self.runs.owned.values()):
            if not run.closed:
                self.runs.release(run)
        if not turn.last:
            for chore in self._chores:
                chore.wind_up()


def _cut_off(outcome: Outcome) -> bool:
    return isinstance(outcome, Stopped) and not outcome.lost
