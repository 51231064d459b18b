"""Timeouts, stops, signals and leases, on each kind of loop and with each way to notice an exit."""

import asyncio
import gc
import os
import shutil
import signal
import sys
import threading

import pytest
import uvloop

from support.attempts import Bench, alive, pid_in, until, value
from swale.operators import children, guardian, perform, program
from swale.operators.attempt import Attempt
from swale.operators.job import Failed, Stopped, Succeeded

WAITS = "echo $$ > pid; exec sleep 60"


@pytest.fixture(params=["uvloop", "asyncio, no pidfd"])
def bench(request, tmp_path, monkeypatch):
    if request.param != "uvloop":
        monkeypatch.setattr(children, "_descriptor_of", lambda pid: -1)
    new_loop = uvloop.new_event_loop if request.param == "uvloop" else asyncio.new_event_loop
    with Bench(tmp_path, new_loop=new_loop) as bench:
        yield bench


def started(bench, command, **fields):
    job = bench.shell(command, **fields)
    return job, bench.start(job), pid_in(bench.workdir / "pid")


@pytest.mark.parametrize("limit", [{"params": {"timeout": "200ms"}}, {"node": {"timeout": 0.2}}])
def test_a_timeout_ends_the_whole_group_and_is_transient(bench, limit):
    _, outcome, grandchild = started(bench, "sleep 60 & echo $! > pid; wait", **limit)
    assert outcome.result() == Failed("`sh` did not exit within 0.2s", transient=True)
    assert not alive(grandchild)


def test_what_ignores_sigterm_is_killed_after_the_grace(bench, monkeypatch):
    monkeypatch.setattr(perform, "GRACE", 0.1)
    command = f"sh -c 'trap \"\" TERM; {WAITS}' & wait"
    _, outcome, grandchild = started(bench, command, node={"timeout": 0.3})
    assert outcome.result().transient
    assert not alive(grandchild)


def test_a_stopped_program_may_clean_up_and_its_exit_0_is_no_success(bench):
    job, outcome, _ = started(bench, "trap 'echo bye; exit 0' TERM; echo $$ > pid; while :; do :; done")
    bench.stop(job)
    assert isinstance(outcome.result(), Stopped)
    assert bench.log(job) == b"bye\n"


def test_the_child_of_a_stopped_shell_can_still_log_its_clean_up(bench, monkeypatch):
    monkeypatch.setattr(program, "LINGER", 0.01)
    inner = 'trap "sleep 0.2; echo bye; exit" TERM; echo $$ > pid; while :; do :; done'
    job, outcome, _ = started(bench, f"sh -c '{inner}'; true")
    bench.stop(job)
    assert isinstance(outcome.result(), Stopped)
    assert bench.log(job) == b"bye\n"


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("timeout"), reason="needs /proc and timeout")
def test_a_stop_reaches_a_child_that_made_a_group_of_its_own(bench):
    job, outcome, grandchild = started(bench, f"timeout 60 sh -c '{WAITS}'; true")
    bench.stop(job)
    assert isinstance(outcome.result(), Stopped)
    assert not alive(grandchild)


def test_a_program_that_exited_before_the_stop_keeps_its_success(bench, monkeypatch):
    monkeypatch.setattr(program, "LINGER", 60)
    job, outcome, leader = started(bench, "sleep 60 & echo 1; echo $$ > pid")
    until(lambda: not exists(leader) and not any(str(leader) in one.name for one in threading.enumerate()))
    bench.stop(job)
    assert outcome.result() == Succeeded(b"1")


def exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize("streams", ["", ">/dev/null 2>&1"])
def test_what_a_finished_program_leaves_in_its_group_is_ended(bench, streams):
    assert not alive(value(bench.run(bench.shell(f"sleep 60 {streams} & echo $!"))))


def test_pipes_are_read_for_a_moment_after_the_exit(bench):
    assert value(bench.run(bench.shell("(sleep 0.05; echo 1) &"))) == 1


def test_a_death_by_sigterm_is_a_failure_if_the_engine_goes_on(bench, monkeypatch):
    monkeypatch.setattr(perform, "SIGNAL_HOLD", 0.05)
    assert bench.run(bench.shell("kill $$")) == Failed("`sh` was terminated by a signal (SIGTERM): ")


@pytest.mark.parametrize("death", ["kill $$", "exit 130", "exit 143"])
def test_the_signal_that_stops_the_engine_fails_no_attempt_that_it_reached_first(bench, monkeypatch, death):
    monkeypatch.setattr(perform, "SIGNAL_HOLD", 60)
    _, outcome, pid = started(bench, f"echo $$ > pid; {death}")
    until(lambda: not exists(pid))
    bench.call(bench.executor.wind_down)
    assert outcome.result(10) == perform.WOUND_DOWN


def test_while_winding_down_only_a_death_by_signal_is_excused(bench):
    _, outcome, pid = started(bench, WAITS)
    bench.call(bench.executor.wind_down)
    assert isinstance(bench.run(bench.shell("exit 1")), Failed)
    os.kill(pid, signal.SIGTERM)
    assert outcome.result() == perform.WOUND_DOWN


def test_attempts_end_before_the_lease_and_start_again_once_it_is_extended(bench):
    bench.call(bench.executor.extend, 60)
    _, outcome, pid = started(bench, WAITS)
    bench.call(bench.executor.extend, guardian.LEAD + 0.05)
    assert outcome.result() == perform.LEASE_ENDED
    assert not alive(pid)
    assert bench.run(bench.shell("touch ran")) == perform.LEASE_ENDED
    assert not (bench.workdir / "ran").exists()
    bench.call(bench.executor.extend, 60)
    assert bench.run(bench.shell("sleep 0.3")) == Succeeded()


def test_closing_ends_what_runs_and_leaves_no_file(bench):
    _, outcome, pid = started(bench, WAITS)
    bench.close()
    assert isinstance(outcome.result(0), Stopped)
    assert not alive(pid)
    assert not list((bench.store.scratch / "attempts").iterdir())


def test_attempts_leave_no_descriptor_slot_or_cycle_behind(bench):
    jobs = [
        lambda: bench.shell("echo {{ partition }}; echo b >&2", {"timeout": "1h"}),
        lambda: bench.job("subprocess", {"argv": ["false"]}),
        lambda: bench.job("subprocess", {"argv": ["no-such-program"]}),
    ]

    def run_all():
        for job in jobs:
            bench.run(job())
        bench.call(lambda: None)
        return len(os.listdir("/dev/fd"))

    def attempts():
        return sum(type(thing) is Attempt for thing in gc.get_objects())

    descriptors = run_all()
    gc.collect()
    gc.disable()
    try:
        before = attempts()
        assert max(run_all() for _ in range(5)) <= descriptors
        assert attempts() <= before + 1
    finally:
        gc.enable()
    assert len(list((bench.store.scratch / "attempts" / "e1").iterdir())) == 1
