"""The `python` operator: what a function is given in a worker, and what becomes of its result and errors."""

import json
import sys
from datetime import datetime

import pytest

from support.attempts import value
from support.projects import Workers
from swale.definition.place import Place
from swale.errors import DefinitionError
from swale.operators.job import Skipped
from swale.periods.interval import Interval

STEPS = """
from datetime import date

def echo(**kwargs):
    return kwargs

def typed(up: dict[str, int], day: date, limit: int, ctx, spare=7):
    return [up, day.isoweekday(), limit, ctx.node, spare]

def garbled(n: "int" | None = 1):
    return n

class Jobs:
    @staticmethod
    async def later(n):
        return n + 1
"""


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    with Workers(tmp_path_factory.mktemp("workers")) as bench:
        yield bench


def toml(project, params, keys=""):
    project.write("steps.py", STEPS)
    up = '[[node]]\nname = "up"\noperator = "shell"\nparams.command = "true"\n'
    node = f'[[node]]\nname = "f"\noperator = "python"\nafter = ["up"]\n{keys}\n[node.params]\n{params}\n'
    project.write("graph.toml", f'[graph]\nname = "g"\n{up}{node}')
    return project.load("graph.toml")


def test_a_lone_reference_in_kwargs_keeps_its_type_and_other_text_is_rendered(project, workers):
    graph = toml(
        project,
        'call = "steps:echo"\nkwargs = { whole = "{{ upstream.up }}", text = "n={{ upstream.up.n }}", '
        'deep = [{ n = "{{ upstream.up.n }}" }], plain = 1.5 }',
    )
    given = value(workers.run(workers.of(graph, "f", inputs={"up": {"n": 3}})))
    assert given == {"whole": {"n": 3}, "text": "n=3", "deep": [{"n": 3}], "plain": 1.5}


def test_a_named_function_takes_upstreams_by_name_and_kwargs_as_its_annotations_say(project, workers):
    graph = toml(project, 'call = "steps:typed"\nkwargs = { day = 2026-09-15, limit = "{{ partition }}" }')
    given = value(workers.run(workers.of(graph, "f", inputs={"up": {"n": 3}})))
    assert given == [{"n": 3}, 2, 20260915, "f", 7]


def test_a_member_gets_its_item_through_kwargs(project, workers):
    graph = toml(
        project, 'call = "steps:Jobs.later"\nkwargs.n = "{{ item.n }}"', 'each = "{{ upstream.up }}"'
    )
    assert value(workers.run(workers.of(graph, "f", item=b'{"n":4}'))) == 5


def test_a_named_function_whose_annotation_is_no_type_fails_for_good(project, workers):
    outcome = workers.run(workers.of(toml(project, 'call = "steps:garbled"'), "f"))
    assert outcome.error.startswith("an annotation of its function is not valid") and not outcome.transient


def test_a_function_of_an_installed_module_can_be_called(project, workers):
    graph = toml(project, 'call = "statistics:median"\nkwargs.data = [1, 5, 9]')
    assert value(workers.run(workers.of(graph, "f"))) == 5


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ('call = "steps"', "`steps` is not `module:function`"),
        ('call = "steps.py:echo"', "write `steps:echo`"),
        ('call = "steps:ecko"', "has no `ecko`; did you mean `echo`?"),
        ('call = "steps:echo"\nkwargs.ctx = 1', "`ctx` is the context"),
        ("kwargs.n = 1", "`call` is required"),
    ],
)
def test_a_wrong_call_is_a_fault_at_load(project, params, said):
    with pytest.raises(DefinitionError) as caught:
        toml(project, params)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ('call = "nowhere:f"', "there is no module `nowhere`: put it in"),
        ('call = "steps:Jobs.later"\nkwargs.nn = 1', "has no such parameter; did you mean `n`?"),
        ('call = "steps:Jobs.later"', "takes `n`, which neither `kwargs` nor an upstream's name gives"),
        ('call = "steps:typed"\nkwargs.limit = "many"', "`kwargs.limit` does not fit parameter `limit`"),
        ('call = "math:pi"', "`math:pi` is not a function"),
        ('call = "steps:echo"\nkwargs.n = "{{ upstream.up.none }}"', "path `none` is absent"),
    ],
)
def test_a_call_that_cannot_be_made_fails_without_a_retry(project, workers, params, said):
    outcome = workers.run(workers.of(toml(project, params), "f", inputs={"up": {}}))
    assert said in outcome.error and not outcome.transient


def test_the_context_tells_of_the_run_and_the_attempt(project, workers):
    graph = project.define("""
        dag.add_node("up", lambda: None)

        @dag.task(after=["up"])
        def f(ctx):
            seen = dict(ctx.params)
            ctx.params.clear()
            when = [ctx.interval.start.isoformat(), ctx.interval.end.hour, ctx.scheduled_for.day]
            names = [ctx.graph, ctx.partition, ctx.run_id]
            return [*names, ctx.attempt, ctx.idempotency_key, ctx.inputs, seen, when]
    """)
    start, end = map(datetime.fromisoformat, ["2026-09-15T00:00-04:00", "2026-09-16T00:00-04:00"])
    run = {"params": {"region": "eu"}, "interval": Interval(start, end), "scheduled_for": end}
    job = workers.of(graph, "f", run=run, attempt=2, inputs={"up": [1]})
    facts = ["g", "20260915", "g-20260915-n-r0", 2, "key-1", {"up": [1]}, {"region": "eu"}]
    for _ in range(2):
        assert value(workers.run(job)) == [*facts, ["2026-09-15T00:00:00-04:00", 0, 16]]
    other = workers.of(graph, "f", run=run | {"partition": "20260916"}, inputs={"up": 1})
    assert value(workers.run(other))[1] == "20260916"


def test_closures_made_in_a_loop_are_found_by_their_nodes_names(project, workers):
    graph = project.define(
        "def make(n):\n    return lambda: n\nfor n in range(3):\n    dag.add_node(f'n{n}', make(n))"
    )
    assert [value(workers.run(workers.of(graph, f"n{n}"))) for n in (2, 0, 1)] == [2, 0, 1]


def test_a_division_by_zero_shows_the_users_line_and_nothing_of_swale(project, workers):
    graph = project.define("def ratio(n):\n    return n / 0\n@dag.task\ndef f():\n    return ratio(1)")
    job = workers.of(graph, "f")
    outcome = workers.run(job)
    assert outcome.transient and outcome.error.startswith("ZeroDivisionError: division by zero")
    for text in (outcome.error, workers.text(job)):
        assert "return n / 0" in text and text.count('File "') == text.count(str(project.file)) == 2
    assert len(outcome.error.splitlines()) + len(workers.text(job).splitlines()) < 15


def test_the_frames_of_libraries_are_left_out_of_chained_errors_too(project, workers):
    graph = project.define("""
        import json

        @dag.task
        def f():
            try:
                json.loads("{")
            except ValueError as error:
                raise swale.PermanentError("bad feed \\udcff") from error
    """)
    job = workers.of(graph, "f")
    outcome = workers.run(job)
    assert not outcome.transient and outcome.error.startswith("PermanentError: bad feed")
    assert 'json.loads("{")' in workers.text(job) and json.__file__ not in workers.text(job)


def test_skip_keeps_its_reason(project, workers):
    graph = project.define("@dag.task\ndef f():\n    raise swale.Skip('a holiday')")
    assert workers.run(workers.of(graph, "f")) == Skipped("a holiday")


@pytest.mark.parametrize("function", ["up: up", "ctx: ctx.inputs['up']", "ctx: ctx.inputs.get('up')"])
def test_text_that_was_too_long_to_keep_is_not_read_as_none(project, workers, function):
    graph = project.define(f"dag.add_node('up', lambda: 1).add_node('f', lambda {function}, after=['up'])")
    outcome = workers.run(workers.of(graph, "f", inputs={"up": None}, overlong=("up",)))
    assert "too long to keep" in outcome.error


def test_other_inputs_can_be_read_beside_text_that_was_too_long_to_keep(project, workers):
    graph = project.define("dag.add_node('f', lambda ctx: ctx.inputs['g.n'])")
    assert value(workers.run(workers.of(graph, "f", inputs={"up": None, "g.n": 1}, overlong=("up",)))) == 1


def test_a_variable_that_is_not_utf8_is_named_as_the_cause(project, tmp_path, monkeypatch):
    monkeypatch.setenv("ODD", "a\udcffb")
    graph = toml(project, 'call = "steps:echo"\nkwargs.odd = "{{ env.ODD }}"')
    with Workers(tmp_path) as workers:
        assert (
            "`kwargs.odd` refers to a variable that is not UTF-8" in workers.run(workers.of(graph, "f")).error
        )


def test_a_worker_is_not_kept_in_the_directory_that_stood_in_for_a_missing_one(project, workers, tmp_path):
    graph = project.define("import os\ndag.add_node('f', lambda: os.getcwd())")
    deployed = tmp_path / "deployed"
    run = {"place": Place(graph.file, str(deployed), sys.executable)}
    assert value(workers.run(workers.of(graph, "f", run=run))) != str(deployed)
    deployed.mkdir()
    assert value(workers.run(workers.of(graph, "f", run=run))) == str(deployed)


def test_a_table_is_kept_as_parquet_and_each_consumer_gets_its_own_kind(project, workers):
    graph = project.define("""
        import polars as pl, pyarrow as pa

        dag.add_node("made", lambda: {"days": [pl.DataFrame({"n": [1, 2, 3]})]})
        dag.add_node("same", lambda made: [type(made["days"][0]).__module__, made["days"][0]["n"].sum()])
        dag.add_node("program", operator="shell", params={"command": "echo $SWALE_INPUTS"}, after=["made"])

        @dag.task
        def arrow(made: dict[str, list[pa.Table]]):
            return made["days"][0].to_pydict()
    """)
    inputs = {"made": value(workers.run(workers.of(graph, "made")))}
    assert value(workers.run(workers.of(graph, "same", inputs=inputs))) == ["polars.dataframe.frame", 6]
    assert value(workers.run(workers.of(graph, "arrow", inputs=inputs))) == {"n": [1, 2, 3]}
    [table] = value(workers.run(workers.of(graph, "program", inputs=inputs)))["made"]["days"]
    with open(table["path"], "rb") as file:
        assert (file.read(4), table["rows"]) == (b"PAR1", 3)
    assert not list((workers.store.scratch / "attempts").rglob("*.parquet"))
