"""Declaring a graph with `Dag`: its edges, its refusals and its faults."""

import graphlib
import inspect
import itertools
import subprocess
import sys
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import swale
from swale.definition.python import acyclic
from swale.errors import DefinitionError
from swale.loading import load_str


def nothing():
    return None


def nodes(names):
    dag = swale.Dag()
    for name in names:
        dag.add_node(name, nothing)
    return dag


def line():
    return inspect.currentframe().f_back.f_lineno


def test_a_decorated_function_stays_the_function_that_a_unit_test_can_call():
    dag = swale.Dag()

    def scaled(ctx, raw=1):
        return raw * ctx.params["scale"] + ctx.inputs["more"]

    assert dag.asset(scaled) is scaled and dag.task(name="again", retries=1)(scaled) is scaled
    assert scaled(swale.Context(params={"scale": 2}, inputs={"more": 1}), 3) == 7


def test_mypy_sees_the_type_of_a_decorated_function_and_of_the_keys(tmp_path):
    (tmp_path / "use.py").write_text(
        "import swale\ndag = swale.Dag('g', partition='daily')\n"
        "@dag.asset\ndef a(ctx: swale.Context) -> str: return str(ctx.interval.start)\n"
        "@dag.task(retries=1, after=[a])\ndef b(a: str) -> int: return 1\n"
        "reveal_type(a)\nreveal_type(b)\ndag.add_node('c', b, retries='1')\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null", "use.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.replace(
        "builtins.", ""
    )
    assert "Context) -> str" in said and "def (a: str) -> int" in said
    assert 'use.py:9: error: Argument "retries"' in said and "Found 1 error" in said


def test_a_dag_and_a_toml_file_become_the_same_graph():
    dag = swale.Dag("g", schedule="0 2 * * *", partition="daily", params={"n": 1}, resources={"db": 2})
    dag.add_node(
        "a", operator="shell", params={"command": "true"}, produces="x", timeout=timedelta(minutes=1)
    )
    dag.add_node("b", operator="subprocess", params={"argv": ["echo", "{{ upstream.a }}"]}, retries=2)
    written = load_str("""
        graph = { name = "g", schedule = "0 2 * * *", partition = "daily", params.n = 1, resources.db = 2 }
        [[node]]
        name = "a"
        operator = "shell"
        params.command = "true"
        produces = "x"
        timeout = "1m"
        [[node]]
        name = "b"
        operator = "subprocess"
        params.argv = ["echo", "{{ upstream.a }}"]
        retries = 2
        after = ["a"]
    """)
    built = dag.add_edge("a", "b").graph()
    assert built == type(built)(
        **{f: getattr(written, f) for f in written.__struct_fields__} | {"hash": built.hash, "file": __file__}
    )


def test_a_parameter_named_after_a_node_is_an_edge_in_any_order_of_definition():
    dag = swale.Dag()

    @dag.asset
    def report(clean, ctx, raw=None, spare=1):
        """Says how it
        went.

        At length.
        """

    @dag.task
    def raw(): ...

    @dag.asset(after=[raw], consumes=["other.thing"])
    def clean(): ...

    @dag.task(checks=clean)
    def sane(): ...

    found = dag.graph().by_name
    assert (found["report"].upstreams, found["report"].guards) == (("clean", "raw"), ("sane",))
    assert found["report"].description == "Says how it went."
    assert (found["clean"].upstreams, found["clean"].inputs[0].key) == (("raw",), "other.thing")
    assert [node.produces for node in found.values()] == ["report", None, "clean", None]


@pytest.mark.parametrize("each", ["items", "{{ upstream.items.all }}", "function"])
def test_a_member_is_given_what_it_asks_for_and_not_the_list_that_it_is_mapped_over(each):
    dag = nodes(["named", "waited"])

    @dag.task
    def items(): ...

    each = items if each == "function" else each
    dag.add_node("plain", lambda item, named: 1, each=each, after=["waited"])
    dag.add_node("curious", lambda ctx, named: 1, each=each, after=["waited"])
    found = dag.graph().by_name
    assert found["plain"].upstreams == found["curious"].upstreams == ("items", "named", "waited")
    assert (found["plain"].member_inputs, found["curious"].member_inputs) == (("named",), ("named", "waited"))


def test_every_fault_is_reported_at_once_at_the_line_that_declares_it():
    first = line() + 1
    dag = swale.Dag("g", partition="dayly")
    dag.add_node("extract", nothing, retrys=1)
    dag.add_node("load", lambda extrct: 1)
    dag.add_node("other", lambda zzz, /: 1)
    dag.add_node("mapped", nothing, each="lod")
    dag.add_node("late", nothing, after=[len])
    with pytest.raises(DefinitionError) as caught:
        dag.graph()
    assert {fault.file for fault in caught.value.faults} == {__file__}
    said = {fault.line - first: fault.message for fault in caught.value.faults}
    assert len(said) == len(caught.value.faults) == 6
    assert "did you mean `daily`" in said[0] and "did you mean `retries`" in said[1]
    assert said[2] == "node `load`: parameter `extrct` is neither a node nor `ctx`; did you mean `extract`?"
    assert "positional only" in said[3] and "did you mean `load`" in said[4] and "`len`" in said[5]


@pytest.mark.parametrize(
    ("declare", "said"),
    [
        (lambda dag: dag.add_node("a", nothing), "node `a` is defined more than once: first on line"),
        (lambda dag: dag.add_node("c"), "give it a function, or an `operator`"),
        (lambda dag: dag.add_node("c", 1), "cannot be called"),
        (lambda dag: dag.add_node(nothing), "write `add_node(name, fn)`"),
        (lambda dag: dag.add_node("c", nothing, operator="shell"), "takes no `operator` or `params`"),
        (lambda dag: dag.asset("c"), "takes keywords only"),
        (lambda dag: dag.add_edge("a", "bee_"), "unknown node `bee_`; did you mean `bee`?"),
        (lambda dag: dag.add_edge("x", "a"), "unknown node `x`"),
        (lambda dag: dag.add_edge(nothing, "a"), "the function of several nodes"),
    ],
)
def test_a_wrong_declaration_is_refused_at_once_at_its_line(declare, said):
    with pytest.raises(DefinitionError) as caught:
        declare(nodes(["a", "bee"]))
    [fault] = caught.value.faults
    assert said in fault.message and (fault.file, fault.line) == (__file__, declare.__code__.co_firstlineno)


@pytest.mark.parametrize("ring", ["a", "ab", "abc", "abcdefghij"])
def test_the_edge_that_closes_a_ring_is_refused_with_the_ring_and_leaves_no_trace(ring):
    dag = nodes(ring)
    for upstream, node in itertools.pairwise(ring):
        dag.add_edge(upstream, node)
    with pytest.raises(DefinitionError, match=f"would close a cycle: {' -> '.join(ring[-1] + ring)}$"):
        dag.add_edge(ring[-1], ring[0])
    assert dag.execute().ok


def test_add_edge_reckons_with_the_edges_of_parameters_and_keys():
    dag = nodes("xy").add_edge("x", "y")
    dag.add_node("d", nothing, consumes=["asset"], produces="d").add_node("b", lambda a: 1).add_node(
        "a", nothing
    )
    dag.add_node("c", nothing, after=["b"], produces="asset")
    with pytest.raises(DefinitionError, match="d -> a -> b -> c -> d"):
        dag.add_edge("d", "a")


def test_a_cycle_of_parameters_is_a_fault_of_the_graph():
    with pytest.raises(DefinitionError, match="cycle: a -> b -> a"):
        swale.Dag().add_node("a", lambda b: 1).add_node("b", lambda a: 1).execute()


@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.sampled_from("abcdefgh")), max_size=40))
def test_exactly_the_edges_that_close_a_cycle_are_refused(edges):
    graph, kept = acyclic.Acyclic(), set()
    for edge in edges:
        cycle = graph.link(*edge)
        if cycle is None:
            kept.add(edge)
        else:
            assert cycle[0] == cycle[-1] and tuple(cycle[:2]) == edge
            assert set(itertools.pairwise(cycle)) <= kept | {edge}
    graphlib.TopologicalSorter({b: [a for a, c in kept if c == b] for _, b in kept}).prepare()


@pytest.mark.parametrize("order", ["forward", "backward", "evens first", "with skips"])
def test_a_long_chain_takes_few_steps_of_search_in_any_order(order, monkeypatch):
    steps, search, count = itertools.count(), acyclic._search, 20_000
    monkeypatch.setattr(acyclic, "_search", lambda *a: (name for name in search(*a) if next(steps) >= 0))
    chain = list(itertools.pairwise(map(str, range(count))))
    edges = {
        "forward": chain,
        "backward": chain[::-1],
        "evens first": chain[::2] + chain[1::2][::-1],
        "with skips": chain[::-1] + [(str(n), str(n + 2)) for n in range(count - 2)],
    }[order]
    dag = nodes(map(str, range(count)))
    for edge in edges:
        dag.add_edge(*edge)
    assert next(steps) < 4 * count
    with pytest.raises(DefinitionError, match=r"cycle: 19999 -> 0( -> \d+){8} -> \(\d+ more\)( -> \d+){10}$"):
        dag.add_edge(str(count - 1), "0")


def test_an_annotation_that_is_no_type_is_a_fault_of_its_node():
    def load(rows: "int" | None = None):  # noqa: UP037
        pass

    dag = swale.Dag("g")
    dag.add_node("load", load)
    with pytest.raises(
        DefinitionError, match="node `load`: an annotation of its function is not valid: unsup"
    ):
        dag.graph()
