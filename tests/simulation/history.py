"""One seeded history: a stretch of work and faults in any order, and then calm until all has come to rest."""

import hashlib
import random

from simulation.attempts import Host
from simulation.faults import OneFault, RandomFaults
from simulation.promises.oracle import Oracle
from simulation.users import Users
from support.lab import at
from swale.errors import StoreError
from swale.flow import ManualClock
from swale.store.opening import open_store

STEPS = 160
LONGEST_PERIOD = 10.0
MOST_ROUNDS = 400
MOST_TURNS_AT_REST = 20
"""In one second."""


class History:
    """`faults` stands in for the random ones. `show` is given a line for all that happens."""

    def __init__(self, seed, folder, faults=None, show=None):
        rng = self.rng = random.Random(seed)
        self.faults = faults or RandomFaults(random.Random(rng.random()))
        self.show = show
        self.digest = hashlib.sha256()
        self.clock = ManualClock(at("2026-09-16T00:30:05"))
        self.store = open_store(folder, create=True)
        self.processes = []
        self.steps = self.disturbances = 0
        self._between_reads = rng.choice([0, 0.01, 0.04])
        self._whole_turns = rng.choice([0.3, 0.9])
        self._nested = self._user_is_busy = False
        self.host = Host(self)
        self.oracle = Oracle(self)
        self.users = Users(self)

    def play(self, steps=STEPS):
        try:
            self._as_user(self.users.set_up)
            while self.steps < steps:
                self._step()
            self._calm_down()
            self.oracle.at_rest()
        finally:
            self.store.close()
        return self

    def note(self, *what):
        if self.show:
            self.show(f"{self.steps:4} {self.clock.now() % 3600:7.2f} " + " ".join(map(str, what)))

    def landed(self, batch, process):
        self.digest.update(repr((sorted(batch.writes.items()), sorted(batch.counts.items()))).encode())
        if self.show:
            changes = [*batch.writes.items(), *batch.counts.items()]
            self.note(
                "commits", process and process.id, *(f"\n{'':16}{k} {str(v)[:700]}" for k, v in changes)
            )
        self.oracle.committed(batch, process)
        if batch.signal:
            for each in self.processes:
                each.engine.world.signal()

    def before_read(self):
        self.meanwhile()
        if self.faults.fails_read():
            self.note("a read fails")
            raise StoreError("the store is away")

    def meanwhile(self):
        """No two reads are of one moment: others may take any number of steps in between."""
        if self._between_reads and not self._nested and self.rng.random() < self._between_reads:
            self._nested = True
            self.note("meanwhile")
            for _ in range(self.rng.randint(1, 8)):
                self._step()
            self.note("goes on")
            self._nested = False

    def _step(self):
        rng = self.rng
        self.steps += 1
        if rng.random() < self.faults.mishaps:
            self._mishap()
        elif rng.random() < 0.06 and not self._user_is_busy:
            self._as_user(self.users.act)
        elif (ready := self._ready()) and rng.random() < 0.97:
            self._advance(rng.choice(ready))
        elif rng.random() < 0.4 and not self._user_is_busy:
            self._as_user(self.users.act)
        else:
            self._pass(rng.choice([0.25, 0.5, 2, 2, 10, 30, 70]))

    def _ready(self):
        """The processes that have a step to take, the calls that they have set aside, and the attempts."""
        awake = [process for process in self.processes if process.asleep_until <= self.steps]
        ready = [process for process in awake if not process.busy and process.is_due()]
        ready += [process.aside for process in awake if process.aside]
        live = [attempt for attempt in self.host.live if attempt.orphaned_until is None]
        return [*ready, *ready, *([self.rng.choice(live)] if live else ())]

    def _advance(self, what):
        if isinstance(what, list):
            what.pop(0)()
        elif what in self.processes:
            what.step()
            if self.rng.random() < self._whole_turns:
                while what.turn is not None and what in self.processes and what.asleep_until <= self.steps:
                    what.step()
        else:
            self.disturbances += 1
            self.host.end(what)

    def _as_user(self, action):
        self.disturbances += 1
        self._user_is_busy = True
        action()
        self._user_is_busy = False

    def _pass(self, seconds):
        self.disturbances += 1
        self.clock.advance(seconds)
        self.host.end_orphans(self.clock.monotonic())

    def _mishap(self):
        rng = self.rng
        self.disturbances += 1
        kind = rng.choice(
            ["crash", "crash", "orphans", "orphans", "freeze", "lapse", "stop", "stop", "clock"]
        )
        process = rng.choice(self.processes) if self.processes else None
        self.note(kind, process and process.id)
        if kind == "clock" or process is None:
            self.host.end_orphans(float("inf"))
            self.clock.set(self.clock.now() + rng.choice([-130, -70, -3, 70, 130]))
        elif kind == "stop":
            for _ in range(rng.randint(1, 2)):
                process.stop()
        elif kind in ("freeze", "lapse"):
            process.asleep_until = self.steps + rng.randint(3, 30)
            if kind == "lapse":
                process.lapse()
        elif not process.busy:
            process.crash(self.clock.monotonic() + rng.choice([1, 5, 80]) if kind == "orphans" else None)
            if process.options.kind == "daemon" and rng.random() < 0.8:
                self.users.daemon()

    def _calm_down(self):
        """Faults end, a daemon runs, schedules are paused, and interrupted commands are typed again."""
        self.note("calm")
        self.faults, self._between_reads, self._whole_turns = OneFault(), 0, 1
        for process in self.processes:
            process.asleep_until = 0
            if process.lapsed:
                process.learn_of_lapse()
        if not any(process.options.kind == "daemon" and not process.stopped for process in self.processes):
            self.users.daemon()
        self._work()
        for name in list(self.oracle.records["schedule"]):
            self.users.client.schedules.pause(name)
        self._come_to_rest()
        if interrupted := self.oracle.records.interrupted_runs():
            for run in interrupted:
                self.users.run_partition(self.users.projects[run.graph], run.partition)
            self._come_to_rest()
        self._stay_idle()

    def _work(self):
        for _ in range(20_000):
            if not (ready := self._ready()):
                return
            self._advance(self.rng.choice(ready))
        raise AssertionError("the work never ends")

    def _come_to_rest(self):
        records = self.oracle.records
        for _ in range(MOST_ROUNDS):
            self._work()
            commits = records.commits
            self._pass(LONGEST_PERIOD)
            self._work()
            delays = [process.engine.world.queue.next_wake(self.clock.now()) for process in self.processes]
            if self.host.live or any(delays) or records["outbox"]:
                self._pass(30)
            elif commits == records.commits:
                # Some waits are counted from when they are first noticed.
                self._pass(3)
                self._work()
                if commits == records.commits:
                    return
        raise AssertionError("the engines never come to rest")

    def _stay_idle(self):
        """Retention may have work in any one second, but not in three in a row."""
        assert any(self._is_idle_for_a_second() for _ in range(3)), "an engine polls too eagerly"

    def _is_idle_for_a_second(self):
        before, end = {process: process.turns for process in self.processes}, self.clock.monotonic() + 1
        while (wait := min(each.engine.idle_for() for each in self.processes)) < end - self.clock.monotonic():
            self._pass(wait + 1e-6)
            self._work()
            if any(process.turns - turns > MOST_TURNS_AT_REST for process, turns in before.items()):
                return False
        return True
