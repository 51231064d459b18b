"""`Dag.execute`: order, inputs, parallelism and the keys of nodes."""

import asyncio
import contextvars
import functools
import itertools
import os
import threading
from dataclasses import dataclass

import pytest

import swale
from swale.errors import PermanentError, Skip, UserError

PATIENCE = 30


def summing(numbers, edges, ran=None):
    """Each node returns its number plus the sum of its inputs."""
    dag = swale.Dag()

    def make(number):
        async def node(ctx):
            if ran is not None:
                ran.append(ctx.node)
            return number + sum(ctx.inputs.values())

        return node

    for name, number in numbers.items():
        dag.add_node(name, make(number))
    for upstream, node in edges:
        dag.add_edge(upstream, node)
    return dag


def test_a_chain_runs_in_order_whatever_the_order_of_its_declaration():
    ran = []
    result = summing({"c": 3, "b": 2, "a": 1}, ["ab", "bc"], ran).execute()
    assert (result.outputs, ran, result.ok) == ({"a": 1, "b": 3, "c": 6}, ["a", "b", "c"], True)
    assert result.states == dict.fromkeys("abc", "succeeded") and not result.errors


@pytest.mark.parametrize(
    ("numbers", "edges", "outputs"),
    [
        ([10, 1, 2, 0], "ab ac bd cd", [10, 11, 12, 23]),
        ([1, 2, 3, 0, 4, 5, 0], "ab ac bd cd de df eg fg", [1, 3, 4, 7, 11, 12, 23]),
        ([1, 2, 3, 4, 0], "ab bc ce ad de", [1, 3, 6, 5, 11]),
        ([1, 2], "ab ab", [1, 3]),
        ([], "", []),
    ],
)
def test_a_node_gets_the_outputs_of_its_direct_upstreams(numbers, edges, outputs):
    result = summing(dict(zip("abcdefg", numbers, strict=False)), edges.split()).execute()
    assert list(result.outputs.values()) == outputs and result.ok


def test_a_sink_gets_every_root():
    roots = {f"r{n}": n for n in range(10)}
    assert summing(roots | {"sink": 0}, [(root, "sink") for root in roots]).execute().outputs["sink"] == 45


def test_a_wide_fan_out_joins_again():
    middle = {f"m{n}": 1 for n in range(48)}
    edges = [edge for name in middle for edge in (("root", name), (name, "sink"))]
    outputs = summing({"root": 1, "sink": 0} | middle, edges).execute().outputs
    assert outputs == {"root": 1, "sink": 96} | dict.fromkeys(middle, 2)


@pytest.mark.parametrize("length", [100, 3000])
def test_a_long_chain_runs_without_recursion(length):
    names = [f"n{n}" for n in range(length)]
    result = summing(dict.fromkeys(names, 1), itertools.pairwise(names)).execute()
    assert result.outputs[names[-1]] == length


def test_the_callers_inputs_go_to_the_roots_alone():
    assert summing({"a": 5, "b": 0}, ["ab"]).execute(inputs={"external": 7}).outputs == {"a": 12, "b": 12}


def test_a_typed_node_takes_the_callers_inputs_by_name_and_is_not_called_with_wrong_ones():
    @dataclass
    class Total:
        total: int

    dag, calls = swale.Dag(), []

    @dag.task
    async def typed(a: int, b: int) -> Total:
        calls.append(a)
        return Total(a + b + 3)

    assert dag.execute(inputs={"a": 4, "b": 5}).outputs == {"typed": {"total": 12}}
    with pytest.raises(swale.NodeFailed, match=r"edge `b` -> `typed`.*expected `int`, got `str`"):
        dag.execute(inputs={"a": 4, "b": "5"})
    assert calls == [4]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "is partitioned: pass `partition=`"),
        ({"partition": "banana"}, "banana"),
        ({"partition": "20260915", "params": {"regio": "us"}}, "did you mean `region`"),
        ({"partition": "20260915", "params": {"limit": "many"}}, "limit"),
        ({"partition": "20260915", "inputs": {"a": 1}}, "is the name of a node"),
        ({"partition": "20260915", "inputs": {"b": object()}}, "input `b` cannot be stored"),
        ({"partition": "20260915", "on_failure": "contine"}, "did you mean `continue`"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_runs(options, said):
    dag, ran = swale.Dag("g", partition="daily", params={"region": "eu", "limit": 1}), []
    dag.add_node("a", lambda: ran.append(1))
    with pytest.raises(UserError, match=said):
        dag.execute(**options)
    assert not ran


def test_the_context_has_the_partition_its_interval_and_the_params():
    dag = swale.Dag("g", partition="daily", timezone="America/New_York", params={"region": "eu", "limit": 1})
    dag.add_node(
        "a", lambda ctx: [ctx.partition, ctx.interval, ctx.params, ctx.run_id, ctx.attempt, ctx.item]
    )
    interval = {"start": "2026-03-08T00:00:00-05:00", "end": "2026-03-09T00:00:00-04:00"}
    assert dag.execute(partition="2026-03-08", params={"limit": 5}).outputs["a"] == [
        *("20260308", interval, {"region": "eu", "limit": 5}, "g-20260308-a-r0", 1, None)
    ]


def test_an_input_from_another_graph_is_the_callers_to_give():
    dag = swale.Dag("g")
    dag.add_node("report", lambda ctx: ctx.inputs, produces="report", consumes=["sales.daily"])
    dag.add_node("other", lambda ctx: ctx.inputs)
    assert dag.execute(inputs={"sales.daily": [1]}).outputs == {"report": {"sales.daily": [1]}, "other": {}}
    with pytest.raises(UserError, match=r'pass `inputs=\{"sales.daily"'):
        dag.execute()


def test_consumers_do_not_share_a_value():
    dag = swale.Dag()
    dag.add_node("made", lambda: [1]).add_node("a", lambda made: made.clear()).add_node(
        "b", lambda made, a: made
    )
    assert dag.execute().outputs == {"made": [1], "a": None, "b": [1]}


def test_a_double_star_parameter_takes_every_other_input():
    def total(a, **rest: float):
        return [a, rest]

    dag = swale.Dag().add_node("a", lambda: 1).add_node("b", lambda: 2).add_node("t", total, after=["b"])
    assert dag.execute().outputs["t"] == [1, {"b": 2.0}]


def test_any_callable_can_be_a_node():
    async def add(a: int, more):
        return a + more

    def logged(function):
        @functools.wraps(function)
        def wrapper(*arguments, **keywords):
            return function(*arguments, **keywords)

        return wrapper

    class Scale:
        def __call__(self, a: float):
            return [a * 2, type(a).__name__]

        def method(self, a):
            return -a

    dag = swale.Dag().add_node("a", lambda: 1).add_node("more", lambda: 100)
    dag.add_node("partial", functools.partial(add, more=5)).add_node("wrapped", logged(add))
    dag.add_node("object", Scale()).add_node("method", Scale().method).add_node("builtin", os.getpid)
    expected = {"partial": 6, "wrapped": 101, "object": [2, "float"], "method": -1, "builtin": os.getpid()}
    assert dag.execute().outputs == {"a": 1, "more": 100} | expected


def test_functions_without_a_source_file_run():
    scope = {"swale": swale}
    exec(
        "dag = swale.Dag()\n@dag.asset\ndef a() -> int: return 1\n@dag.asset\ndef b(a: int): return a + 1",
        scope,
    )
    assert scope["dag"].execute().outputs == {"a": 1, "b": 2}


@pytest.mark.parametrize("kind", ["threads", "tasks"])
def test_as_many_nodes_as_the_cap_allows_run_at_once(kind):
    dag, threads, tasks = swale.Dag(), threading.Barrier(20), asyncio.Barrier(20)
    for n in range(20):
        dag.add_node(f"n{n}", functools.partial(threads.wait, PATIENCE) if kind == "threads" else tasks.wait)
    assert sorted(dag.execute(max_parallelism=20).outputs.values()) == list(range(20))


def test_the_duration_of_a_run_is_not_the_sum_of_its_nodes():
    dag, both = swale.Dag(), asyncio.Barrier(2)

    async def overlap():
        await both.wait()
        await asyncio.sleep(0.2)

    result = dag.add_node("a", overlap).add_node("b", overlap).execute(max_parallelism=2)
    assert all(0.19 < spent <= result.duration for spent in result.durations.values())
    assert result.duration < sum(result.durations.values())


def peak_of(dag, keys, **options):
    """The most of twelve nodes that run at once."""
    running, peaks = set(), []

    async def node(ctx):
        running.add(ctx.node)
        await asyncio.sleep(0)
        peaks.append(len(running))
        running.remove(ctx.node)

    for n in range(12):
        dag.add_node(f"n{n}", node, **keys(n))
    dag.execute(**options)
    return max(peaks)


def test_parallelism_is_bounded_over_all_pools_and_by_resources():
    assert peak_of(swale.Dag(), lambda n: {"pool": f"p{n % 3}"}, max_parallelism=4) == 4
    assert peak_of(swale.Dag(), lambda n: {}, max_parallelism=0) == 1
    assert 1 <= peak_of(swale.Dag(), lambda n: {}) <= os.cpu_count()
    assert peak_of(swale.Dag(resources={"db": 6}), lambda n: {"resources": {"db": 2}}, max_parallelism=9) == 3


def test_a_node_starts_as_soon_as_its_own_upstreams_are_done():
    dag, reached = swale.Dag(), threading.Event()
    dag.add_node("slow", lambda: reached.wait(PATIENCE))
    dag.add_node("a", lambda: 1).add_node("b", lambda a: reached.set())
    assert dag.execute(max_parallelism=2).outputs["slow"] is True


def test_priority_and_then_the_name_decide_who_starts():
    dag, ran = swale.Dag(), []
    for name, priority in {"b": 0, "a": 0, "c": 1}.items():
        dag.add_node(name, lambda ctx: ran.append(ctx.node), priority=priority)
    dag.execute(max_parallelism=1)
    assert ran == ["c", "a", "b"]


def test_execute_works_inside_a_running_loop_and_execute_async_uses_that_loop():
    dag, variable = swale.Dag(), contextvars.ContextVar("variable")

    @dag.task
    async def loop():
        return id(asyncio.get_running_loop())

    dag.add_node("plain", lambda: variable.get())

    async def cell():
        variable.set("the caller's")
        return id(asyncio.get_running_loop()), dag.execute().outputs, (await dag.execute_async()).outputs

    ours, blocking, awaited = asyncio.run(cell())
    assert blocking["loop"] != ours == awaited["loop"]
    assert blocking["plain"] == awaited["plain"] == "the caller's"


@pytest.mark.parametrize(
    ("name", "value"),
    [("cancel", "20260915"), ("max_parallelism", "2"), ("inputs", ["a"]), ("params", "a=1")],
)
def test_an_argument_of_the_wrong_type_is_refused_by_name(name, value):
    with pytest.raises(UserError, match=f"`{name}` must be"):
        swale.Dag().add_node("a", lambda: 1).execute(**{name: value})


def test_a_context_variable_that_a_function_sets_reaches_no_other_node():
    dag, variable = swale.Dag(), contextvars.ContextVar("variable", default="unset")

    def plain():
        return variable.set("set").old_value is contextvars.Token.MISSING

    async def awaited():
        return plain()

    for number, function in enumerate([awaited, plain, lambda: awaited(), awaited, plain]):
        dag.add_node(f"n{number}", function, after=[f"n{number - 1}"] if number else [])
    assert list(dag.execute().outputs.values()) == [True] * 5


def test_a_transient_error_is_retried_under_the_same_key_and_a_permanent_one_is_not():
    dag, seen = swale.Dag(), []

    @dag.task(retries=2, backoff="1ms")
    def flaky(ctx):
        seen.append(ctx.idempotency_key)
        return 1 / (ctx.attempt == 3)

    @dag.task(retries=2, backoff="1ms")
    def hopeless(ctx):
        raise PermanentError(ctx.attempt)

    result = dag.execute(on_failure="continue")
    assert result.outputs == {"flaky": 1.0} and result.errors["hopeless"].args == (1,)
    assert list(result.errors) == ["hopeless"] and len(seen) == 3 and len(set(seen)) == 1


def test_a_branch_that_is_not_needed_is_skipped_and_joins_as_none():
    dag = swale.Dag(params={"full": False})
    dag.add_node("size", lambda: 5)
    dag.add_node("small", lambda size: "small", when="upstream.size < 10")
    dag.add_node("large", lambda size: "large", when="upstream.size >= 10 or params.full")

    @dag.task
    def holiday():
        raise Skip("it is a holiday")

    @dag.asset(trigger_rule="none_failed")
    def join(small: str | None, large: str | None, holiday):
        return [small, large, holiday]

    result = dag.execute()
    assert result.ok and result.outputs["join"] == ["small", None, None]
    assert result.states["large"] == "skipped" and result.reasons["holiday"] == "it is a holiday"
    assert dag.execute(params={"full": True}).outputs["join"] == ["small", "large", None]


def test_a_mapped_node_gives_its_members_outputs_in_item_order_and_retries_each_alone():
    dag, calls, last_done = swale.Dag(), [], threading.Event()
    dag.add_node("numbers", lambda: [1, 2, 3]).add_node("scale", lambda: 10)

    @dag.task(each="numbers", retries=1, backoff="1ms")
    def scaled(item: float, scale, ctx):
        calls.append(ctx.item)
        assert ctx.inputs == {"scale": 10}
        if item == 1:
            assert last_done.wait(PATIENCE)
        if item == 3:
            last_done.set()
        return item * scale / (item != 2 or ctx.attempt == 2)

    dag.add_node("none", lambda item: 1 / 0, each=[])
    dag.add_node("literal", lambda item: item, each=["{{{ x }}", {"a": {}}])
    outputs = dag.execute(max_parallelism=2).outputs
    assert outputs["scaled"] == [10, 20, 30] and sorted(calls) == [1, 2, 2, 3]
    assert outputs["none"] == [] and outputs["literal"] == ["{{{ x }}", {"a": {}}]


def test_a_mapped_node_fails_after_all_its_members_with_the_first_ones_error():
    dag, calls = swale.Dag(), []
    dag.add_node("inverse", lambda item: calls.append(item) or 1 / item, each=[1, 0, 2])
    with pytest.raises(ZeroDivisionError) as caught:
        dag.execute(max_parallelism=1)
    assert calls == [1, 0, 2]
    assert "1 of 3 members did not succeed, and member 1 is the first" in caught.value.__notes__[0]


def test_nodes_of_other_operators_run_beside_functions_and_show_their_output(capsys):
    import polars as pl

    dag = swale.Dag()
    dag.add_node("words", lambda: ["a b", "$(c)"]).add_node("table", lambda: pl.DataFrame({"n": [1, 2]}))
    dag.add_node("said", operator="shell", params={"command": "printf %s {{ item }}"}, each="words")
    command = "echo reading >&2; head -c 4 {{ upstream.table.path }}"
    dag.add_node("magic", operator="shell", params={"command": command}, after=["table"])
    dag.add_node("last", lambda said, magic: [*said, magic])
    dag.add_node("bad", operator="shell", params={"command": "exit 3"})
    result = dag.execute(on_failure="skip_dependents")
    assert result.outputs["last"] == ["a b", "$(c)", "PAR1"] and result.outputs["table"].height == 2
    assert isinstance(result.errors["bad"], swale.NodeFailed) and "exited with 3" in str(result.errors["bad"])
    assert "reading" in capsys.readouterr().err


def test_a_member_that_was_too_long_to_keep_is_not_read_as_none():
    dag = swale.Dag()
    dag.add_node("said", operator="shell", params={"command": "yes text | head -c 100000"}, each=[1])
    dag.add_node("last", lambda said: said)
    assert "too long to keep" in str(dag.execute(on_failure="skip_dependents").errors["last"])


def test_a_node_that_polls_holds_no_slot_meanwhile(tmp_path):
    dag, marker = swale.Dag(), tmp_path / "there"
    dag.add_node("a_wait", operator="object_exists", params={"url": marker.as_uri(), "interval": "10ms"})
    dag.add_node("b_make", lambda: marker.write_text("abc"))
    assert dag.execute(max_parallelism=1).outputs["a_wait"]["size"] == 3
