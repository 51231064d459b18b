"""`Dag.execute`: the failure policies, timeouts and cancellation."""

import asyncio
import signal
import subprocess
import sys
import threading

import pytest

import swale

PATIENCE = 30


def boom():
    raise ValueError("boom")


@pytest.fixture
def never():
    """An event that is set only when the test is over."""
    event = threading.Event()
    yield event
    event.set()


def broken_branch(ran, **keys):
    dag = swale.Dag().add_node("a", boom, **keys).add_node("c", lambda: 9)
    return dag.add_node("b", lambda ctx: ran.append("b") or 5 + sum(ctx.inputs.values()), after=["a"])


def test_by_default_the_first_error_is_raised_with_the_partial_result_and_the_callers_token_stays_unset():
    token, ran = swale.CancelToken(), []
    dag = broken_branch(ran).add_edge("c", "a")
    with pytest.raises(ValueError, match="raised by node `a`") as caught:
        dag.execute(token)
    result = caught.value.result
    assert (result.outputs, result.errors, result.ok) == ({"c": 9}, {"a": caught.value}, False)
    assert result.states == {"a": "failed", "b": "blocked", "c": "succeeded"}
    assert not ran and not token.cancelled
    assert {str(entry.path) for entry in caught.traceback} == {__file__}


def test_continue_runs_dependents_without_that_input():
    ran = []
    result = broken_branch(ran).execute(on_failure="continue")
    assert result.outputs == {"b": 5, "c": 9} and ran == ["b"]
    assert str(result.errors["a"]) == "boom" and not result.ok


def test_a_parameter_without_its_input_has_its_default_or_none_if_its_annotation_allows():
    def strict(a: int):
        return a

    dag = swale.Dag(on_failure="continue").add_node("a", boom).add_node("strict", strict)
    result = dag.add_node("default", lambda a=7: a).add_node("none", lambda a: a).execute()
    assert result.outputs == {"default": 7, "none": None}
    assert "edge `a` -> `strict`: no output was made" in str(result.errors["strict"])


@pytest.mark.parametrize("where", ["run", "node"])
def test_skip_dependents_blocks_them_and_names_the_failure(where):
    ran, policy = [], {"on_failure": "skip_dependents"}
    result = (
        broken_branch(ran).execute(**policy) if where == "run" else broken_branch(ran, **policy).execute()
    )
    assert result.outputs == {"c": 9} and not ran
    assert result.states == {"a": "failed", "b": "blocked", "c": "succeeded"}
    assert result.reasons == {"b": "`a` failed"} and result.durations["b"] == 0


def test_stop_lets_running_nodes_finish_and_starts_no_other():
    dag, handled = swale.Dag(), threading.Event()
    dag.add_node("a", boom).add_node("b", lambda: handled.wait(PATIENCE)).add_node("c", lambda b: 1)
    dag.add_node("alert", handled.set, after=["a"], trigger_rule="one_failed")
    result = dag.execute(on_failure="stop", max_parallelism=2)
    assert result.outputs == {"b": True, "alert": None} and result.states["c"] == "blocked"


@pytest.mark.parametrize("kind", ["thread", "task", "stubborn task"])
def test_failing_fast_does_not_wait_for_a_node_that_ignores_its_token(never, kind):
    unwound = []

    async def task():
        try:
            await asyncio.Event().wait()
        finally:
            while kind == "stubborn task" and not never.is_set():
                await asyncio.to_thread(never.wait)
            unwound.append(True)

    dag = (
        swale.Dag()
        .add_node("boom", boom)
        .add_node("slow", (lambda: never.wait()) if kind == "thread" else task)
    )
    with pytest.raises(ValueError) as caught:
        dag.execute(max_parallelism=2)
    assert caught.value.result.states == {"boom": "failed", "slow": "cancelled"}
    assert bool(unwound) == (kind == "task")


def test_failing_fast_sets_the_token_of_running_nodes_and_still_runs_the_clean_up():
    dag, watching, events = swale.Dag(), threading.Event(), []

    @dag.task
    def watcher(ctx):
        token = ctx.cancel
        watching.set()
        events.append(token.wait(PATIENCE))
        return "half a result"

    dag.add_node("boom", lambda: watching.wait(PATIENCE) and boom())
    dag.add_node("tidy", lambda: events.append("tidied"), after=["boom", watcher], trigger_rule="all_done")
    with pytest.raises(ValueError) as caught:
        dag.execute(max_parallelism=2)
    assert events == [True, "tidied"] and caught.value.result.states["watcher"] == "cancelled"


def test_the_error_that_is_raised_is_the_one_that_ended_the_run():
    dag = swale.Dag().add_node("x", boom, on_failure="continue").add_node("y", lambda x: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        dag.execute()
    assert list(caught.value.result.errors) == ["x", "y"]


@pytest.mark.parametrize("error", [SystemExit(0), StopIteration(), asyncio.CancelledError()])
def test_an_exception_that_would_end_more_than_its_node_is_raised_as_a_failure(error):
    def plain():
        raise error

    async def task():
        raise error

    for function in (plain, task):
        with pytest.raises((swale.NodeFailed, RuntimeError)) as caught:
            swale.Dag().add_node("a", function).execute()
        assert caught.value.result.states == {"a": "failed"}


def test_a_timeout_fails_the_attempt_and_the_retry_does_not_wait_for_it(never):
    dag = swale.Dag()
    dag.add_node(
        "again", lambda ctx: ctx.attempt == 2 or never.wait(), timeout="500ms", retries=1, backoff="1ms"
    )
    dag.add_node("hangs", asyncio.Event().wait, timeout="10ms")
    result = dag.execute(on_failure="continue", max_parallelism=1)
    assert result.outputs == {"again": True}
    assert "did not return within 0.01s" in str(result.errors["hangs"])


def test_nothing_starts_under_a_token_that_is_already_set():
    token, ran = swale.CancelToken(), []
    token.cancel()
    with pytest.raises(swale.Cancelled) as caught:
        swale.Dag().add_node("a", lambda ctx: ran.append(ctx.cancel.wait(10))).execute(cancel=token)
    assert not ran and caught.value.result.states == {"a": "cancelled"}


def test_a_cancel_is_seen_by_running_nodes_and_stops_new_starts():
    dag, token, watching, seen = swale.Dag(), swale.CancelToken(), threading.Barrier(3), []

    @dag.task
    def plain(ctx):
        own = ctx.cancel
        watching.wait(PATIENCE)
        seen.append(own.wait(PATIENCE))
        own.raise_if_cancelled()

    @dag.task
    async def task(ctx):
        own = ctx.cancel
        await asyncio.to_thread(watching.wait, PATIENCE)
        seen.append(await own.wait_async(PATIENCE))

    @dag.task
    async def canceller():
        await asyncio.to_thread(watching.wait, PATIENCE)
        token.cancel()
        return "done"

    dag.add_node("later", lambda: seen.append("later"), after=[canceller], trigger_rule="all_done")
    with pytest.raises(swale.Cancelled) as caught:
        dag.execute(token, max_parallelism=3)
    result = caught.value.result
    assert seen == [True, True] and result.outputs == {"canceller": "done"} and not result.errors
    assert result.states["plain"] == result.states["task"] == "cancelled"


def test_a_cancel_ends_a_program_and_a_wait_for_a_retry():
    dag, token, failed = swale.Dag(), swale.CancelToken(), threading.Event()
    dag.add_node("program", operator="shell", params={"command": "sleep 600"})
    dag.add_node("backing_off", lambda: failed.set() or boom(), retries=1, backoff="10m")
    dag.add_node("canceller", lambda: failed.wait(PATIENCE) and token.cancel())
    with pytest.raises(swale.Cancelled) as caught:
        dag.execute(token, max_parallelism=3)
    assert caught.value.result.states["program"] == "cancelled"


def test_cancelling_the_call_of_execute_async_cancels_its_nodes():
    async def main():
        dag, started, unwound = swale.Dag(), asyncio.Event(), []

        @dag.task
        async def slow():
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                unwound.append(True)

        call = asyncio.create_task(dag.execute_async())
        await started.wait()
        call.cancel()
        await asyncio.wait([call])
        return call.cancelled(), unwound

    assert asyncio.run(main()) == (True, [True])


def test_ctrl_c_tells_the_nodes_and_a_thread_that_ignores_it_does_not_keep_the_process():
    script = """if True:
        import signal, time, swale
        signal.signal(signal.SIGINT, signal.default_int_handler)
        dag = swale.Dag().add_node("deaf", lambda: time.sleep(600))
        @dag.task
        def watcher(ctx):
            token = ctx.cancel
            print("started", flush=True)
            print("told", token.wait(), flush=True)
        dag.execute(max_parallelism=2)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=PATIENCE)
    assert out == "told True\n" and err.endswith("KeyboardInterrupt\n")


def test_a_token_tells_each_listener_once_and_waits_only_as_long_as_asked():
    token, told = swale.CancelToken(), []
    token.on_cancel(lambda: told.append("kept"))
    token.on_cancel(lambda: told.append("forgotten"))()
    assert token.wait(0.001) is asyncio.run(token.wait_async(0.001)) is False
    token.cancel()
    token.cancel()
    token.on_cancel(lambda: told.append("late"))
    assert told == ["kept", "late"] and token.wait()
