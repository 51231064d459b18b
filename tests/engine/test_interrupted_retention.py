"""An expiry can be cut short, raced or overtaken at any of its steps."""

import pytest

from support.lab import Lab, asset, broken, define
from support.retention import (
    DAY,
    HOUR,
    P,
    assert_whole,
    built_twice,
    busy,
    expired,
    kinds,
    leave_traces,
    start,
)
from swale.engine.retention import sweeping


@pytest.fixture(autouse=True)
def _no_idle_polls(lab):
    lab.period = DAY


def steps_of_an_expiry(tmp_path, monkeypatch, prepare=built_twice):
    """For each step that a daemon takes aside, a lab in which it has taken those before and is about to."""
    monkeypatch.setattr(sweeping, "SLICE", 5)
    monkeypatch.setattr(sweeping, "_BLOBS_PER_STEP", 6)
    for steps in range(100):
        with Lab(tmp_path / str(steps)) as lab:
            lab.period = DAY
            graph = prepare(lab)
            daemon = lab.daemon(retention=DAY)
            lab.set_aside = []
            lab.advance(10)
            for _ in range(steps):
                if not lab.set_aside:
                    assert steps > 8
                    return
                lab.set_aside.pop(0)()
                lab.advance(0)
            yield lab, daemon, graph


def go_on(lab):
    calls, lab.set_aside = lab.set_aside, None
    for call in calls:
        call()
    lab.advance(HOUR)


def test_a_daemon_that_dies_at_any_step_leaves_a_sound_run_and_its_successor_finishes(tmp_path, monkeypatch):
    for lab, daemon, _ in steps_of_an_expiry(tmp_path, monkeypatch):
        lab.kill(daemon)
        assert lab.states("g", P) == dict.fromkeys("amz", "succeeded")
        assert_whole(lab)
        lab.set_aside = None
        lab.daemon(retention=DAY)
        lab.advance(0)
        left = kinds(lab)
        assert [left[kind] for kind in ("history", "member", "output", "logs", "tables", "sweep")] == [
            0,
            0,
            6,
            0,
            5,
            0,
        ]


@pytest.mark.parametrize("how", ["rerun", "start"])
def test_a_run_that_is_made_again_at_any_step_loses_nothing_new(tmp_path, monkeypatch, how):
    for lab, daemon, graph in steps_of_an_expiry(tmp_path, monkeypatch):
        if how == "start" and not expired(lab, P):
            continue
        # The step reads before the new run, and commits after it.
        for call in lab.set_aside[:]:
            lab.set_aside.remove(call)
            call()
        presence = lab.engines.pop(daemon)
        if how == "rerun":
            lab.run(graph, P, rerun="all")
        else:
            other = lab.daemon(retention=None)
            start(lab, P)
            lab.kill(other)
        jobs = list(lab.started)
        lab.engines[daemon] = presence
        go_on(lab)
        assert (len(jobs), expired(lab, P)) == (5, False)
        assert_whole(lab)
        assert len(lab.client.runs.members("g", P, "m")) == 3
        logs = {source.name: data for source, data in lab.client.logs.stream("g", P)}
        assert [logs[job.name] for job in jobs] == [job.name.encode() for job in jobs]
        if how == "start":
            assert [len(node.attempts) for node in lab.detail("g", P).nodes] == [1, 1, 1]
        lab.advance(2 * DAY)
        left = kinds(lab)
        assert [left[kind] for kind in ("history", "member", "output", "logs", "tables")] == [0, 0, 6, 0, 5]


def test_a_claim_that_was_decided_before_a_slice_is_decided_again(tmp_path, monkeypatch):
    def failed_in_a_member(lab):
        graph = built_twice(lab)
        lab.outcomes["m"] = lambda job: broken() if job.item == b"3" else busy(lab)(job)
        lab.run(graph, P, rerun="all")
        lab.clock.advance(DAY - 10)
        leave_traces(lab)
        return graph

    for lab, _, graph in steps_of_an_expiry(tmp_path, monkeypatch, failed_in_a_member):
        command = lab.begin(graph, P)
        turn, presence = command.plan(), lab.engines.pop(command)
        go_on(lab)
        lab.engines[command] = presence
        command.commit(turn)
        command.act(turn)
        lab.finish(command)
        assert lab.states("g", P) == dict.fromkeys("amz", "succeeded")
        assert_whole(lab)


def test_a_run_that_is_vanishing_can_be_run_at_any_step(tmp_path, monkeypatch):
    names = [f"n{number}" for number in (5, 1, 9, 3, 7, 0, 8, 2, 6, 4, 11, 10)]

    def outdated(lab):
        lab.outcomes.update(dict.fromkeys(names, busy(lab)))
        graph = define("g", *(asset(name, *names[:index][-1:]) for index, name in enumerate(names)))
        lab.run(graph, "old")
        lab.run(graph, "new")
        lab.take_started()
        lab.clock.advance(DAY - 20)
        return graph

    redone = set()
    for lab, _, graph in steps_of_an_expiry(tmp_path, monkeypatch, outdated):
        assert lab.run(graph, "old") == dict.fromkeys(names, "succeeded")
        started = lab.take_started()
        redone.add(len(started))
        assert started == names[len(names) - len(started) :]
        go_on(lab)
        for name in names if started else ():
            lab.client.output("g", "old", name, raw=True)
    assert redone == {0, 5, 10, 12}


def test_two_daemons_that_take_every_step_together_leave_what_one_would(lab, monkeypatch):
    monkeypatch.setattr(sweeping, "SLICE", 5)
    built_twice(lab)
    for _ in range(2):
        lab.daemon(retention=DAY)
    lab.set_aside = []
    lab.advance(10)
    while lab.set_aside:
        calls, lab.set_aside = lab.set_aside, []
        for call in calls:
            call()
        lab.advance(0)
    assert_whole(lab)
    left = kinds(lab)
    assert [left[kind] for kind in ("history", "member", "output", "logs", "tables")] == [0, 0, 6, 0, 5]
    assert lab.client.graphs.get("g").counts["complete"] == 0
