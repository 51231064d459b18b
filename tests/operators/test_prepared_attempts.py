"""An attempt that is got ready while its start is being committed, and then starts, or never does."""

import errno
import os
import signal
import time
from concurrent.futures import Future
from unittest.mock import patch

import pytest

from support.attempts import PATIENCE, alive, until, value
from swale.operators.job import Failed
from swale.operators.python import process

STEPS = """
@dag.task(timeout="1s")
def note(ctx):
    with open("calls", "a") as file:
        print(ctx.partition, file=file)
    return [os.getpid(), ctx.partition, len(ctx.inputs.get("text", ""))]

dag.add_node("touch", operator="shell", params={"command": "touch touched"})
"""
SIZES = pytest.mark.parametrize("size", [1, 3_000_000])


@pytest.fixture
def graph(project):
    return project.define(STEPS)


@pytest.fixture
def job(workers, graph):
    def of(partition, size=0):
        return workers.of(graph, "note", run={"partition": partition}, inputs={"text": "x" * size})

    return of


@pytest.fixture
def warm(workers, job):
    """The process id of an idle worker."""
    return value(workers.run(job("warm")))[0]


def prepared(workers, job):
    workers.call(workers.executor.prepare, job)
    return job


def calls(workers):
    return (workers.workdir / "calls").read_text().split()


@SIZES
def test_it_is_called_once_when_it_starts(workers, job, warm, size):
    assert value(workers.run(prepared(workers, job("a", size)))) == [warm, "a", size]
    assert value(workers.run(job("b"))) == [warm, "b", 0]
    assert calls(workers) == ["warm", "a", "b"]


@SIZES
def test_it_is_not_called_if_another_starts_in_its_place(workers, job, warm, size):
    prepared(workers, job("dropped", size))
    assert value(workers.run(job("a"))) == [warm, "a", 0]
    prepared(workers, job("dropped", size))
    assert value(workers.run(prepared(workers, job("b")))) == [warm, "b", 0]
    assert calls(workers) == ["warm", "a", "b"]


@SIZES
def test_it_is_not_called_if_the_executor_closes(workers, job, warm, size):
    prepared(workers, job("dropped", size))
    workers.close()
    assert not alive(warm)
    assert calls(workers) == ["warm"]


def test_it_can_still_start_after_another_has(workers, job, warm):
    late = prepared(workers, job("late"))
    workers.run(job("a"))
    assert value(workers.run(late)) == [warm, "late", 0]


@SIZES
def test_it_may_start_before_the_worker_has_read_it(workers, job, warm, size):
    os.kill(warm, signal.SIGSTOP)
    outcome = workers.start(prepared(workers, job("a", size)))
    os.kill(warm, signal.SIGCONT)
    assert value(outcome.result(PATIENCE)) == [warm, "a", size]


@SIZES
def test_another_worker_makes_it_if_the_first_dies_before_the_loop_has_turned(workers, job, warm, size):
    def prepare_kill_and_start():
        workers.executor.prepare(ahead)
        os.kill(warm, signal.SIGKILL)
        until(lambda: not alive(warm))
        workers.executor.start(ahead, lambda _, result: outcome.set_result(result))

    ahead, outcome = job("a", size), Future()
    workers.call(prepare_kill_and_start)
    assert value(outcome.result(PATIENCE))[1:] == ["a", size]


@pytest.mark.parametrize(("module", "name"), [(os, "pwrite"), (os, "write"), (process, "framed")])
def test_a_call_that_could_not_be_sent_ahead_is_sent_when_it_starts(workers, job, warm, module, name):
    error = OSError(errno.ENOSPC, "full") if module is os else MemoryError()
    ahead = job("a")

    def prepare():
        with patch.object(module, name, side_effect=error) as failing:
            workers.executor.prepare(ahead)
        return failing.called

    assert workers.call(prepare)
    assert value(workers.run(ahead))[1] == "a"
    assert calls(workers) == ["warm", "a"]


def test_a_worker_that_was_sent_half_a_call_is_ended(workers, job, warm):
    with patch.object(os, "dup", side_effect=OSError(errno.EMFILE, "no descriptor")):
        outcome = workers.run(prepared(workers, job("a", 3_000_000)))
    assert (type(outcome), outcome.transient) == (Failed, True)
    until(lambda: not alive(warm))
    assert calls(workers) == ["warm"]


def test_its_timeout_counts_from_its_start(workers, job, warm):
    ahead, due = prepared(workers, job("a")), time.monotonic() + 1.1
    until(lambda: time.monotonic() > due)
    assert value(workers.run(ahead))[1] == "a"


def test_no_process_is_started_for_it(workers, graph, job):
    prepared(workers, workers.of(graph, "touch"))
    prepared(workers, job("a"))
    workers.close()
    assert not list(workers.workdir.iterdir())


def test_a_fault_that_is_met_ahead_fails_it_when_it_starts(workers):
    params = {"call": "json:dumps", "kwargs": {"obj": "{{ env.NOT_SET_ANYWHERE }}"}}
    outcome = workers.run(prepared(workers, workers.job("python", params)))
    assert isinstance(outcome, Failed)
    assert "NOT_SET_ANYWHERE" in outcome.error
