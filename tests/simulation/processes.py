"""A daemon, a `swale run` or a `swale backfill`: its engine's plan, commit and act, one step at a time."""

import random

from simulation.attempts import Executor
from simulation.wire import CommitFailed, Wire
from swale.engine.blueprints import Blueprints
from swale.engine.core import Engine
from swale.engine.ids import Ids
from swale.engine.journal import Revoked
from swale.engine.world import World
from swale.errors import StoreError
from swale.store.ledger import Ledger
from swale.store.records import EngineRecord

PLANNING_SECONDS = 1e-4
MOST_EMPTY_TURNS = 12
MOST_TURNS = 300


class Process:
    """As in real life, an engine that loses its lease or its registration is replaced by a new one."""

    def __init__(self, history, options, chores, order=None):
        self._history, self._chores = history, chores
        self.options, self.order = options, order
        self._ledger = Ledger(Wire(history, self))
        self._ids = Ids(history.clock, random.Random(history.rng.random()).randbytes)
        self._blueprints = Blueprints(self._ledger)
        self.stopped = self.busy = False
        self.asleep_until = 0
        """The number of the step at which it goes on."""
        self.turns = 0
        history.processes.append(self)
        self._begin()

    def _begin(self):
        history, options, name = self._history, self.options, self._ids.new()
        self.id, self.turn, self.committed, self.registered = name, None, False, False
        self.lapsed = self._told_of_lapse = False
        self.executor = Executor(history, self, name)
        self.aside = []
        world = World(
            name, options, self._ledger, self._blueprints, self.executor, history.clock, self._ids, {}
        )
        world.aside, world.sender = self.aside.append, history.oracle.alerts.send
        record = EngineRecord(
            name, options.kind, "host", 1, history.clock.now(), options.concurrency, options.pools
        )
        self.engine = Engine(world, record, self._chores, history.oracle.reported)
        self._presence = history.store.join(name, lambda seconds: None)
        self._disturbed()
        history.note("begins", name, options.kind, self.order)

    def is_due(self):
        return self.turn is not None or self.engine.idle_for() <= 0

    def step(self):
        self.busy = True
        try:
            if self.turn is None:
                self._plan()
            elif not self.committed:
                self.engine.commit(self.turn)
                self.committed = self.registered = True
                self._history.oracle.acknowledged(self)
            else:
                self._act()
        except CommitFailed as failure:
            self._history.note("is told", self.id, failure)
            if failure.fatal:
                self.crash()
        except Revoked:
            self._end(again=True)
        except StoreError as error:
            assert "the store is away" in str(error), error
            if self.turn is None or self.committed:
                self._end(again=self.options.kind == "daemon")
        finally:
            self.busy = False

    def _plan(self):
        history = self._history
        if self.lapsed and history.rng.random() < 0.7:
            self.learn_of_lapse()
        history.clock.advance(PLANNING_SECONDS)
        self.planned_after = history.oracle.records.commits
        history.oracle.plans(self)
        self.turn, self.committed = self.engine.plan(), False

    def _act(self):
        turn, self.turn = self.turn, None
        self.engine.act(turn)
        self._check_for_spin()
        if self.engine.done:
            self._end(again=self._told_of_lapse)
        else:
            self._history.oracle.acted(self)

    def _check_for_spin(self):
        history = self._history
        self.turns += 1
        if self._since != history.disturbances:
            self._disturbed()
        self._turns_since += 1
        empty = self.planned_after == history.oracle.records.commits and not self.aside
        self._empty = self._empty + 1 if empty else 0
        assert self._empty < MOST_EMPTY_TURNS, f"engine {self.id} spins without committing"
        assert self._turns_since < MOST_TURNS, f"engine {self.id} commits without end"

    def _disturbed(self):
        self._since = self._history.disturbances
        self._turns_since = self._empty = 0

    def stop(self):
        """SIGTERM. A second one cuts the grace period short."""
        if self.stopped:
            self.engine.interrupt()
        else:
            self.engine.stop()
        self.stopped = True

    def lapse(self):
        """It is taken for dead, and does not know it yet."""
        self.lapsed = True
        self.executor.lapse()
        self._presence.leave()

    def learn_of_lapse(self):
        self._told_of_lapse = True
        self.engine.interrupt()

    def crash(self, orphans_until=None):
        self._end(again=False, orphans_until=orphans_until)

    def _end(self, *, again, orphans_until=None):
        history = self._history
        history.note("is gone", self.id, self.order and self.order.error)
        self.executor.close(orphans_until)
        self._presence.leave()
        if again and not self.stopped:
            self._begin()
        else:
            self.aside.clear()
            history.processes.remove(self)
