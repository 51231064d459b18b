"""Attempts that end when the history says so, in a way that the seed decides."""

import json
from dataclasses import dataclass

from swale.operators.job import Failed, NotYet, Skipped, Stopped, Succeeded


@dataclass(eq=False)
class Attempt:
    job: object
    executor: Executor
    done: object
    stopped: bool = False
    orphaned_until: float | None = None


class Host:
    """`live` is every attempt that has a process, orphans included."""

    def __init__(self, history):
        self._history, self._rng = history, history.rng
        self._failures = self._rng.choice([0.05, 0.15, 0.35])
        self._made = 0
        self.live = []

    def end(self, attempt):
        self.live.remove(attempt)
        if attempt.orphaned_until is None:
            cut_off = attempt.stopped and self._rng.random() < 0.7
            outcome = Stopped("stopped") if cut_off else self._outcome()
            self._history.note("ends", attempt.job.name, type(outcome).__name__)
            self._history.oracle.ended(attempt, outcome)
            attempt.done(attempt.job, outcome)

    def end_orphans(self, now):
        self.live = [
            attempt for attempt in self.live if attempt.orphaned_until is None or attempt.orphaned_until > now
        ]

    def _outcome(self):
        rng = self._rng
        if rng.random() < self._failures:
            return Failed("broken", transient=rng.random() < 0.6)
        if rng.random() < 0.12:
            return rng.choice([Skipped("nothing to do"), NotYet(3, "not yet"), Stopped("lost", lost=True)])
        self._made += 1
        output = {
            "by": self._made,
            "go": rng.random() < 0.7,
            "items": rng.sample(range(3), rng.randint(0, 3)),
        }
        if rng.random() < 0.1:
            output["too long to stay in its record"] = "x" * 4096
        if rng.random() < 0.15:
            output["data_version"] = "same"
        return Succeeded(json.dumps(output).encode(), version=output.get("data_version"))


class Executor:
    """One engine's. Once its lease has lapsed, its attempts are ended and it begins no others."""

    def __init__(self, history, process, engine):
        self._history, self._host = history, history.host
        self.process, self.engine = process, engine
        self._lapsed = False

    def start(self, job, done):
        if self._lapsed:
            done(job, Stopped("its lease lapsed"))
            return
        attempt = Attempt(job, self, done)
        self._history.note("starts", job.name, job.key[:6])
        self._history.oracle.starts(attempt)
        self._host.live.append(attempt)

    def stop(self, job):
        for attempt in self._own():
            attempt.stopped |= attempt.job is job

    def orphans(self, engine):
        return {each.job.task for each in self._host.live if each.executor.engine == engine}

    def wind_down(self):
        """No signal reaches these attempts."""

    def lapse(self):
        self._lapsed = True
        for attempt in self._own():
            attempt.stopped = True
            self._host.end(attempt)

    def close(self, orphans_until=None):
        for attempt in self._own():
            if orphans_until is None:
                self._host.live.remove(attempt)
            attempt.orphaned_until = orphans_until

    def _own(self):
        return [attempt for attempt in self._host.live if attempt.executor is self]
