import signal
import subprocess
import sys

import pytest

from swale import backfill
from swale.errors import NotFound, Refused
from swale.operators.python.cancel import Cancelled, CancelToken
from swale.store.interface import Batch
from swale.store.opening import open_store

PLAN = backfill.plan("2024-01-01", "2024-01-04")


def counts(summary):
    assert summary.running == 0
    return summary.succeeded, summary.failed, summary.cancelled, summary.queued, summary.skipped


def history(store):
    return [[attempt.status for attempt in record.attempts] for record in backfill.records(store, "b")]


def overwrite(store, key, value):
    with open_store(store) as opened:
        opened.commit(Batch(writes={key: value}))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def run(store):
    """Executes the backfill `b`, and gives the days that were called and the counts."""

    def execute(failing=None, interrupted=None, **options):
        called, token = [], CancelToken()

        def load(partition):
            called.append(partition.start.day)
            if called[-1] == interrupted:
                token.cancel()
            if called[-1] in (failing, interrupted):
                raise OSError("no data")

        summary = backfill.execute(PLAN, load, store=store, id="b", cancel=token, **options)
        assert counts(backfill.summarize(store, "b"))[:4] == counts(summary)[:4]
        return called, counts(summary)

    return execute


def test_a_resume_runs_only_what_has_not_succeeded(run, store):
    assert run(failing=2, on_failure="continue") == ([1, 2, 3, 4], (3, 1, 0, 0, 0))
    assert run() == ([2], (4, 0, 0, 0, 3))
    assert history(store) == [["succeeded"], ["failed", "succeeded"], ["succeeded"], ["succeeded"]]
    assert run() == ([], (4, 0, 0, 0, 4))
    assert run(rerun="all") == ([1, 2, 3, 4], (4, 0, 0, 0, 0))


@pytest.mark.parametrize("mode", ["stop", "fail-fast"])
def test_rerun_failed_leaves_the_queued_alone(run, mode):
    assert run(failing=2, on_failure=mode) == ([1, 2], (1, 1, 0, 2, 0))
    assert run(rerun="failed") == ([2], (2, 0, 0, 2, 3))
    assert run() == ([3, 4], (4, 0, 0, 0, 2))


def test_rerun_missing_leaves_the_failed_alone(run):
    run(failing=2)
    assert run(rerun="missing", reverse=True) == ([4, 3], (3, 1, 0, 0, 2))


def test_an_interrupted_partition_is_missing_and_not_failed(run):
    with pytest.raises(Cancelled) as interruption:
        run(interrupted=2, retries=1)
    assert counts(interruption.value.result) == (1, 0, 1, 2, 0)
    assert run(rerun="failed") == ([], (1, 0, 1, 2, 4))
    assert run(rerun="missing") == ([2, 3, 4], (4, 0, 0, 0, 1))


def test_an_interrupted_rerun_of_all_is_resumed(run, store):
    run()
    with pytest.raises(Cancelled):
        run(rerun="all", interrupted=2)
    assert [r.status for r in backfill.records(store, "b")] == ["succeeded", "cancelled", "queued", "queued"]
    assert run() == ([2, 3, 4], (4, 0, 0, 0, 1))


def test_retries_are_attempts_of_their_own(store):
    summary = backfill.execute(PLAN, lambda p: 1 / (p.attempt - 1), retries=1, store=store, id="b")
    assert counts(summary) == (4, 0, 0, 0, 0)
    assert history(store) == [["failed", "succeeded"]] * 4


def test_the_allowance_of_retries_starts_afresh(run):
    assert run(failing=1, retries=1)[0] == run(failing=1, retries=1)[0] == [1, 1]


def test_an_attempt_is_stored_before_it_starts(store):
    def load(partition):
        (attempt,) = backfill.record(store, "b", partition.key).attempts
        assert (attempt.status, attempt.run_id) == ("running", partition.run_id)
        assert backfill.summarize(store, "b").running == 1

    assert backfill.execute(PLAN, load, store=store, id="b").complete


def test_an_attempt_left_by_a_killed_process_is_cancelled_and_made_again(run, store):
    script = (
        "import os, sys; from swale import backfill;"
        "plan = backfill.plan('2024-01-01', '2024-01-04');"
        "backfill.execute(plan, lambda _: os.kill(os.getpid(), 9), store=sys.argv[1], id='b')"
    )
    assert subprocess.run([sys.executable, "-c", script, store]).returncode == -signal.SIGKILL
    assert counts(backfill.summarize(store, "b")) == (0, 0, 1, 3, 0)
    assert history(store) == [["cancelled"]]
    assert run() == ([1, 2, 3, 4], (4, 0, 0, 0, 0))
    assert history(store)[0] == ["cancelled", "succeeded"]
    assert "interrupted" in next(backfill.records(store, "b")).attempts[0].error


def test_a_backfill_has_one_executor_and_does_not_hold_up_others(store):
    def load(partition):
        with pytest.raises(Refused, match="has another executor"):
            backfill.execute(PLAN, print, store=store, id="b")
        assert backfill.execute(PLAN, id, store=store, id="b2").complete

    assert backfill.execute(PLAN, load, store=store, id="b").complete
    assert history(store) == [["succeeded"]] * 4


def test_an_executor_that_was_replaced_writes_and_starts_nothing_more(store):
    called = []

    def load(partition):
        called.append(partition.key)
        overwrite(store, "lib/b/state", b'{"executor": "another", "summary": {}}')

    with pytest.raises(Refused, match="has another executor"):
        backfill.execute(PLAN, load, store=store, id="b")
    assert len(called) == 1
    assert [record.attempts[0].finished_at for record in backfill.records(store, "b")] == [None]


def test_an_id_keeps_its_plan(run, store):
    run(failing=1)
    with pytest.raises(Refused, match="has another plan"):
        backfill.execute(backfill.plan("2024-01-01", "2024-01-05"), print, store=store, id="b")
    assert backfill.execute(backfill.manifest(store, "b").plan, id, store=store, id="b").complete


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("p/000000000000000003", b"{"),
        ("p/000000000000000003", b'{"key": "other", "round": 0, "attempts": []}'),
        ("p/000000000000000004", b'{"key": "other", "round": 0, "attempts": []}'),
        ("state", None),
        ("manifest", b"\xff"),
    ],
)
def test_a_damaged_record_is_found_before_anything_runs(run, store, key, value):
    run(failing=1)
    overwrite(store, f"lib/b/{key}", value)
    called = []
    with pytest.raises(Refused, match=f"`lib/b/{key}` is damaged or foreign"):
        backfill.execute(PLAN, called.append, store=store, id="b")
    assert called == []


def test_reading_creates_nothing_and_names_what_is_absent(run, store):
    with pytest.raises(NotFound):
        backfill.summarize(store, "b")
    assert not store.exists()
    run(failing=1)
    assert backfill.record(store, "b", PLAN.slice(3).key).status == "queued"
    with pytest.raises(NotFound, match="no backfill `c`"):
        backfill.summarize(store, "c")
    with pytest.raises(NotFound, match="not a partition of backfill `b`"):
        backfill.record(store, "b", "20240101")


def test_a_huge_plan_costs_only_what_was_attempted(store):
    plan, called = backfill.plan("2000-01-01", "2025-12-31", "1us"), []
    assert backfill.execute(plan, lambda _: 1 / 0, store=store, id="b").queued == plan.count - 1
    assert history(store) == [["failed"]]
    assert backfill.summarize(store, "b", "failed").skipped == plan.count - 1
    summary = backfill.execute(plan, called.append, rerun="failed", reverse=True, store=store, id="b")
    assert (len(called), summary.skipped) == (1, plan.count - 1)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_resume_reads_through_many_pages_of_records(store, reverse):
    plan, called = backfill.plan("2024-01-01", "2024-01-01", "1m"), []
    options = {"store": store, "id": "b", "on_failure": "continue", "reverse": reverse}
    backfill.execute(plan, lambda partition: 1 / partition.start.minute, max_parallel=32, **options)
    assert backfill.execute(plan, lambda partition: called.append(partition.start.hour), **options).complete
    assert called == sorted(range(24), reverse=reverse)
    indexes = [record.index for record in backfill.records(store, "b", reverse=reverse)]
    assert indexes == sorted(range(1440), reverse=reverse)


def test_every_kind_of_store_keeps_a_backfill_and_its_lock(store_url):
    def load(partition):
        if partition.start.day == 1:
            with pytest.raises(Refused, match=r"another executor|one writer at a time"):
                backfill.execute(PLAN, print, store=store_url, id="b")
        return 1 / (partition.start.day - 2)

    assert counts(backfill.execute(PLAN, load, store=store_url, id="b")) == (1, 1, 0, 2, 0)
    assert counts(backfill.summarize(store_url, "b")) == (1, 1, 0, 2, 1)
    assert counts(backfill.execute(PLAN, id, reverse=True, store=store_url, id="b")) == (4, 0, 0, 0, 1)
    assert history(store_url)[1] == ["failed", "succeeded"]
