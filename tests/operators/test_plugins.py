"""What `perform` promises to any operator, and about any."""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.attempts import PATIENCE, alive, pid_in, until, value
from swale.errors import PermanentError, Skip, StoreError
from swale.flow.references import Unresolved
from swale.operators import perform, tables
from swale.operators.job import Failed, NotYet, Skipped, Stopped, Succeeded
from swale.operators.operator import Operator
from swale.operators.outputs import too_deep
from swale.operators.program import run_program


class Params(msgspec.Struct):
    texts: list[str] = []


class Scripted(Operator[Params]):
    Params = Params
    closed = False

    def __init__(self, script):
        self.script = script

    def run(self, attempt):
        return self.script(attempt)

    async def close(self):
        self.closed = True


def scripted(bench, script, params=None, **fields):
    bench.operators.add("scripted", Scripted(script))
    return bench.job("scripted", params or {}, **fields)


def giving(result):
    async def script(attempt):
        return result

    return script


def test_an_operator_gets_typed_params_rendering_and_a_log(bench):
    async def script(attempt):
        attempt.conceal("minted")
        attempt.log.line("token minted")
        return [attempt.params.texts, attempt.rendered().texts, attempt.render("{{ run.attempt }}")]

    job = scripted(bench, script, {"texts": ["{{ partition }}"]})
    assert value(bench.run(job)) == [["{{ partition }}"], ["20260915"], "1"]
    assert bench.log(job) == b"token ***\n"
    bench.close()
    assert bench.operators.find("scripted")[0].closed


def test_a_plain_future_needs_no_task(bench):
    futures = []

    def script(attempt):
        futures.append(attempt.host.loop.create_future())
        return futures[0]

    outcome = bench.start(scripted(bench, script))
    assert not asyncio.all_tasks(bench.loop)
    bench.call(futures[0].set_result, Succeeded(b'{"data_version":1}'))
    assert outcome.result() == Succeeded(b'{"data_version":1}', version="1")


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (PermanentError("no x://u:pw@h"), Failed("no x://u:***@h")),
        (Skip("holiday"), Skipped("holiday")),
        (Unresolved("absent"), Failed("absent", final=True)),
        (StoreError("away"), Failed("away", transient=True)),
        (KeyError("k"), Failed("operator `scripted` raised KeyError: 'k'", transient=True)),
    ],
)
def test_what_an_operator_raises_decides_the_outcome(bench, error, outcome, at_once):
    def now(attempt):
        raise error

    async def later(attempt):
        raise error

    assert bench.run(scripted(bench, now if at_once else later)) == outcome


async def exits(attempt):
    sys.exit(3)


async def cancels_itself(attempt):
    raise asyncio.CancelledError


@pytest.mark.parametrize("script", [exits, cancels_itself, lambda attempt: 5, lambda attempt: sys.exit(3)])
def test_a_faulty_operator_fails_its_own_attempt_only(bench, script):
    job = scripted(bench, script)
    assert bench.run(job).error.startswith("operator `scripted` raised ")
    assert b"Traceback" in bench.log(job)
    assert bench.run(bench.shell("true")) == Succeeded()


def test_an_operator_that_this_host_lacks_fails_with_advice(bench):
    assert "install the package" in bench.run(bench.job("warehouse", {})).error


def test_an_output_that_cannot_be_stored_fails(bench):
    loop = []
    loop.append(loop)
    assert "cannot be stored as JSON" in bench.run(scripted(bench, giving(object()))).error
    assert "limit of 100" in bench.run(scripted(bench, giving(loop))).error
    assert "limit of 16 MiB" in bench.run(scripted(bench, giving("x" * 2**24))).error


def test_the_words_of_any_outcome_are_masked_and_bounded(bench):
    assert bench.run(scripted(bench, giving(NotYet(5, "x://u:pw@h")))) == NotYet(5, "x://u:***@h")
    assert len(bench.run(scripted(bench, giving(Failed("x" * 10**6)))).error) < 20_000


JSON = st.recursive(
    st.text('[]{}"\\x', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('[{"\\', max_size=3), inner, max_size=3)
    ),
)


def depth(part):
    parts = part.values() if isinstance(part, dict) else part
    return 0 if isinstance(part, str) else 1 + max(map(depth, parts), default=0)


@given(JSON, st.integers(95, 101))
def test_nesting_is_measured_exactly_whatever_strings_hold(inner, levels):
    data = b"[" * levels + msgspec.json.encode(inner) + b"]" * levels
    assert too_deep(data) == (levels + depth(inner) > 100)


def test_the_nodes_timeout_cancels_an_operator(bench):
    cleaned = []

    async def script(attempt):
        attempt.limit(3600)
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(True)

    outcome = bench.run(scripted(bench, script, node={"timeout": 0.05}))
    assert outcome == Failed("the attempt did not finish within 0.05s", transient=True)
    assert cleaned


@pytest.mark.parametrize("killed", [False, True])
def test_an_operator_that_ignores_its_cancellation_is_left_behind(bench, monkeypatch, killed):
    monkeypatch.setattr(perform, "GRACE", 3600 if killed else 0.05)
    let_go, cancelled = asyncio.Event(), []

    async def script(attempt):
        while not let_go.is_set():
            try:
                await let_go.wait()
            except asyncio.CancelledError:
                cancelled.append(True)

    outcome = bench.start(scripted(bench, script, node={"timeout": 0.01}))
    if killed:
        until(lambda: cancelled)
        bench.call(bench.executor.kill)
        assert isinstance(outcome.result(PATIENCE), Stopped)
    else:
        assert "did not finish" in outcome.result(PATIENCE).error
    bench.call(let_go.set)
    until(lambda: not asyncio.all_tasks(bench.loop))


def test_an_attempt_can_be_stopped_before_its_first_step(bench):
    outcomes = []
    job = scripted(bench, giving(1))

    def start_and_stop():
        bench.executor.start(job, lambda _, outcome: outcomes.append(outcome))
        bench.executor.stop(job)

    bench.call(start_and_stop)
    assert isinstance(until(lambda: outcomes)[0], Stopped)


def test_the_programs_of_an_operator_end_with_its_attempt(bench):
    async def script(attempt):
        run_program(attempt, ["sh", "-c", "echo $$ > pid; exec sleep 60"])
        return await run_program(attempt, ["sh", "-c", "until [ -s pid ]; do sleep 0.01; done; echo 2"])

    assert value(bench.run(scripted(bench, script))) == 2
    assert not alive(pid_in(bench.workdir / "pid"))


def test_a_borrowed_group_outlives_an_attempt_unless_that_is_stopped(bench):
    workers = []

    async def script(attempt):
        if not workers:
            argv = ["sh", "-c", "echo $$ > pid; exec sleep 60"]
            workers.append(
                attempt.host.groups.spawn(argv, task="", cwd=str(bench.workdir), env=attempt.site.env)
            )
        attempt.borrow(workers[0])
        await asyncio.sleep(attempt.job.attempt - 1)

    assert bench.run(scripted(bench, script)) == Succeeded()
    assert alive(pid := pid_in(bench.workdir / "pid"))
    outcome = bench.start(job := scripted(bench, script, attempt=60))
    until(lambda: bench.executor.orphans("e1") == {job.task})
    bench.stop(job)
    assert isinstance(outcome.result(), Stopped)
    assert workers[0].gone
    assert not alive(pid)


async def makes_a_table(attempt):
    path = attempt.temporary()
    path.write_text("contents")
    return {"made": [tables.marker(await attempt.keep(path, "0.parquet"), 7)]}


def test_a_program_and_its_templates_get_a_path_in_place_of_a_table(bench):
    made = value(bench.run(maker := scripted(bench, makes_a_table)))
    assert made == {"made": [{"swale:table": f"tables/{maker.name}/0.parquet", "rows": 7}]}
    reader = bench.shell("cat {{ upstream.up.made.0.path }}", inputs={"up": made})
    assert value(bench.run(reader)) == "contents"
    member = bench.job("subprocess", {"argv": ["cat"]}, item=json.dumps(made["made"][0]).encode())
    item = value(bench.run(member))["item"]
    assert (Path(item["path"]).read_text(), item["rows"]) == ("contents", 7)


def test_an_operator_may_ask_for_the_markers_themselves(bench, monkeypatch):
    monkeypatch.setattr(Scripted, "reads_markers", True)
    made = value(bench.run(scripted(bench, makes_a_table)))

    async def script(attempt):
        [name] = tables.names(attempt.job.inputs["up"])
        return (await attempt.fetch(name)).read_text()

    assert value(bench.run(scripted(bench, script, inputs={"up": made}))) == "contents"


@pytest.mark.parametrize(
    "name", ["logs/g/n/1/0", "tables/../logs/x", "tables/..", "/tables/x", "tables/x\n", 5]
)
def test_a_marker_that_points_outside_the_tables_is_plain_data(bench, name):
    inputs = {"up": {"swale:table": name, "rows": 1}}
    assert value(bench.run(bench.shell('printf %s "$SWALE_INPUTS"', inputs=inputs))) == inputs


def test_a_table_that_is_gone_fails_its_consumer(bench):
    outcome = bench.run(bench.shell("true", inputs={"up": tables.marker("tables/g/gone", 1)}))
    assert "tables/g/gone" in outcome.error


def test_the_operator_in_the_manual_works(bench):
    manual = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    example = {}
    exec(manual.partition("```python\n")[2].partition("```")[0], example)
    bench.operators.add("count_orders", example["CountOrders"]())
    database = str(bench.workdir / "orders.db")
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript("CREATE TABLE orders (day); INSERT INTO orders VALUES ('20260915')")
    params = {"database": database, "day": "{{ partition }}", "timeout": "1m"}
    assert value(bench.run(bench.job("count_orders", params))) == {"rows": 1}
    assert bench.run(bench.job("count_orders", params | {"day": "x"})) == Failed("no orders on x")
