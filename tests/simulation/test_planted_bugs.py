"""The oracle can fail: each of these bugs breaks a promise within a few seeds."""

import pytest

from simulation.seeds import play
from swale.engine import journal, reruns, schedules, shares
from swale.store import keys


def a_replaced_engine_goes_on_committing(monkeypatch):
    commit = journal.Journal.commit

    def unfenced(self, turn, *, wait):
        if self._stored is not None and self._store.get(self._key) is None:
            self._stored = None
        commit(self, turn, wait=wait)

    monkeypatch.setattr(journal.Journal, "commit", unfenced)


def a_rerun_of_failures_takes_successes_too(monkeypatch):
    def with_successes(run):
        return [name for name, record in run.records().items() if record.state != "waiting"]

    monkeypatch.setattr(reruns, "failed_nodes", with_successes)


def shares_of_other_engines_are_overlooked(monkeypatch):
    def blind(self, name):
        return self._world.store.get(keys.limit_token(name)), {}

    monkeypatch.setattr(shares.Shares, "_others", blind)


def an_occurrence_that_overlaps_is_not_recorded(monkeypatch):
    ranges = schedules._ranges
    monkeypatch.setattr(
        schedules, "_ranges", lambda *given: [m for m in ranges(*given) if m.reason != "overlap"]
    )


def orphans_are_not_waited_for(monkeypatch):
    monkeypatch.setattr("swale.engine.gates.Gates._fenced", lambda *_: False)


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        (a_replaced_engine_goes_on_committing, "commits after it was replaced"),
        (a_rerun_of_failures_takes_successes_too, "loses its success unasked"),
        (shares_of_other_engines_are_overlooked, "takes more than"),
        (an_occurrence_that_overlaps_is_not_recorded, "is 0 runs and misses"),
        (orphans_are_not_waited_for, "overlaps"),
    ],
)
def test_a_planted_bug_is_found(monkeypatch, plant, complaint):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(300):
            play(seed)
