import asyncio
import os
import signal
import threading
import tracemalloc
from datetime import UTC, date, datetime

import pytest

from swale import backfill
from swale.errors import PermanentError, UserError
from swale.operators.python.cancel import Cancelled, CancelToken

PLAN = backfill.plan("2024-01-01", "2024-01-04")
PATIENCE = 30


def counts(summary):
    return summary.succeeded, summary.failed, summary.cancelled, summary.queued


def test_a_plan_is_made_from_dates_and_times_as_from_their_text():
    assert backfill.plan(date(2024, 1, 1), date(2024, 1, 4)) == PLAN
    assert backfill.plan(date(2024, 1, 1), datetime(2024, 1, 5, tzinfo=UTC)) == PLAN


def test_text_in_place_of_a_plan_is_refused():
    with pytest.raises(UserError, match=r"what `backfill\.plan` gives"):
        backfill.execute("2024-01-01", print)


def test_the_function_gets_each_partition_in_order_from_either_end():
    seen = []
    assert backfill.execute(PLAN, seen.append) == backfill.Summary(total=4, succeeded=4)
    assert [(p.key, p.start, p.end) for p in seen] == [(s.key, s.start, s.end) for s in PLAN.slices()]
    backfill.execute(PLAN, seen.append, reverse=True)
    assert [p.start.day for p in seen[4:]] == [4, 3, 2, 1]
    assert len({p.run_id for p in seen}) == 8


def test_exactly_max_parallel_partitions_run_at_once():
    together, running, most = threading.Barrier(3), set(), []

    def watch(record):
        (running.add if record.status == "running" else running.remove)(record.key)
        most.append(len(running))

    plan = backfill.plan("2024-01-01", "2024-01-09")
    assert backfill.execute(plan, lambda _: together.wait(PATIENCE), max_parallel=3, on_record=watch).complete
    assert max(most) == 3


def test_an_async_function_is_awaited():
    async def load(partition):
        await asyncio.sleep(0)
        return 1 / (partition.start.day - 2)

    assert counts(backfill.execute(PLAN, load, on_failure="continue")) == (3, 1, 0, 0)


def test_a_permanent_error_is_not_retried():
    attempts = []

    def load(partition):
        attempts.append(partition.attempt)
        raise PermanentError if partition.attempt == 2 else SystemExit

    assert counts(backfill.execute(PLAN, load, retries=5)) == (0, 1, 0, 3)
    assert attempts == [1, 2]


def test_stop_lets_a_running_partition_finish_with_its_retries():
    gave_up = threading.Event()

    def load(partition):
        if partition.start.day == 2:
            assert gave_up.wait(PATIENCE)
        if (partition.start.day, partition.attempt) != (2, 2):
            raise OSError

    def watch(record):
        if record.status == "failed" and len(record.attempts) == 2:
            gave_up.set()

    assert counts(backfill.execute(PLAN, load, max_parallel=2, retries=1, on_record=watch)) == (1, 1, 0, 2)


@pytest.mark.parametrize(("gives_up", "expected"), [(True, (0, 1, 1, 2)), (False, (1, 1, 0, 2))])
def test_fail_fast_cancels_the_running_and_keeps_work_that_got_done(gives_up, expected):
    both = threading.Barrier(2)

    def load(partition):
        both.wait(PATIENCE)
        if partition.start.day == 1:
            raise OSError
        assert partition.cancel.wait(PATIENCE)
        if gives_up:
            partition.cancel.raise_if_cancelled()

    assert counts(backfill.execute(PLAN, load, max_parallel=2, on_failure="fail-fast")) == expected


def test_a_token_that_is_set_beforehand_starts_nothing():
    token, seen = CancelToken(), []
    token.cancel()
    with pytest.raises(Cancelled, match="cancelled with 0 of 4 succeeded"):
        backfill.execute(PLAN, seen.append, cancel=token)
    assert seen == []


def test_ctrl_c_cancels_the_running_call_and_records_it_before_it_is_raised(tmp_path):
    def load(partition):
        if partition.start.day == 2:
            os.kill(os.getpid(), signal.SIGINT)
            partition.cancel.wait(PATIENCE)
            partition.cancel.raise_if_cancelled()

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            backfill.execute(PLAN, load, retries=3, store=tmp_path, id="b")
    finally:
        signal.signal(signal.SIGINT, usual)
    assert counts(backfill.summarize(tmp_path, "b")) == (1, 0, 1, 2)
    assert backfill.record(tmp_path, "b", PLAN.slice(1).key).attempts[0].finished_at


def test_a_failure_is_logged_and_recorded_without_secrets(caplog, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "correct-horse")
    records = []

    def load(partition):
        raise OSError(f"denied for {os.environ['API_TOKEN']} \udcff")

    backfill.execute(PLAN, load, on_record=records.append)
    assert records[-1].attempts[0].error == r"OSError: denied for *** \udcff"
    assert "in load" in caplog.text
    assert "correct-horse" not in caplog.text


def test_an_observer_that_raises_stops_the_calls_that_are_running():
    both, told = threading.Barrier(2), []

    def load(partition):
        both.wait(PATIENCE)
        if partition.start.day == 2:
            told.append(partition.cancel.wait(PATIENCE))

    def watch(record):
        if record.status == "succeeded":
            raise LookupError

    with pytest.raises(LookupError):
        backfill.execute(PLAN, load, max_parallel=2, on_record=watch)
    assert told == [True]


def test_memory_does_not_grow_with_the_plan():
    held = []

    def watch(record):
        if record.index in (200, 1200) and record.status == "succeeded":
            held.append(tracemalloc.get_traced_memory()[0])

    tracemalloc.start()
    try:
        backfill.execute(backfill.plan("2024-01-01", "2024-01-01", "1m"), id, on_record=watch)
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 50_000


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"max_parallel": 0}, "max_parallel is 0"),
        ({"retries": -1}, "retries is -1"),
        ({"on_failure": "panic"}, "use `stop`, `continue` or `fail-fast`"),
        ({"rerun": "stale"}, "not a rerun mode"),
        ({"id": None}, "needs both `store` and `id`"),
        *[({"id": bad}, "not a backfill id") for bad in ("../escape", ".", "a/b", "a\\b", "", "a" * 129)],
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(options, fault, tmp_path):
    with pytest.raises(UserError, match=fault):
        backfill.execute(PLAN, print, **{"store": tmp_path / "store", "id": "b"} | options)
    assert list(tmp_path.iterdir()) == []
