import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.definitions import asset, definition, loaded, messages, node, sole
from swale.definition.graph import Input
from swale.errors import DefinitionError
from swale.loading import load_str

DAILY = 'partition = "daily"'


def test_edges_come_from_assets_and_after_and_nodes_keep_their_order():
    graph = loaded(
        node("notify", 'after = ["transform", "load", "load"]', "consumes = []"),
        node("load", 'produces = "stored"', 'consumes = ["clean", "clean"]'),
        node("extract", 'produces = "raw"', "after = []"),
        node("transform", 'produces = "clean"', 'consumes = ["raw"]', 'trigger_rule = "none_failed"'),
    )
    assert [(each.name, each.upstreams) for each in graph.nodes] == [
        ("notify", ("load", "transform")),
        ("load", ("transform",)),
        ("extract", ()),
        ("transform", ("extract",)),
    ]
    assert graph.edges == 4


@pytest.mark.parametrize(
    ("entry", "upstreams", "inputs"),
    [
        ('"g.a"', ("a",), ()),
        ('{ asset = "a" }', ("a",), ()),
        ('{ asset = "g.a", from = 0, to = 0 }', ("a",), ()),
        ('"h.a", { asset = "h.a" }', (), (Input("h", "a"),)),
        ('{ asset = "h.a", from = -6 }', (), (Input("h", "a", -6, 0),)),
        ('{ asset = "h.a", from = -1, to = 1 }', (), (Input("h", "a", -1, 1),)),
        ('{ asset = "b", to = -1 }', (), (Input("g", "b", -1, -1),)),
        ('"a", { asset = "g.a", from = -3, to = -1 }', ("a",), (Input("g", "a", -3, -1),)),
    ],
)
def test_an_entry_of_consumes_is_an_upstream_or_an_input(entry, upstreams, inputs):
    made = loaded(asset("a"), asset("b", f"consumes = [{entry}]"), graph=DAILY).by_name["b"]
    assert (made.upstreams, made.inputs) == (upstreams, inputs)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('"aa"', "consumes `aa`, which no node produces; did you mean `a`?"),
        ('"task"', "that is the name of a node"),
        ('"g.z"', "which no node produces"),
        ('{ asset = "z", to = -1 }', "which no node produces"),
        ('"H.a"', "is not `graph.asset`"),
        ('"h.a.b"', "is not `graph.asset`"),
        ('{ asset = "h.a", from = 1 }', "`from` must not be after `to`"),
        ('{ asset = "a", from = -6, to = 0 }', "set `to` below 0"),
        ('"h.a", { asset = "h.a", from = -1 }', "twice, with different ranges"),
        ('{ asset = "h.a", from = -1000001 }', "must be at least -1,000,000"),
        ("{ to = -1 }", "`asset` is missing in `consumes.0`"),
    ],
)
def test_a_bad_entry_of_consumes_is_one_fault(entry, expected):
    assert expected in sole(asset("a"), node("task"), asset("b", f"consumes = [{entry}]"), graph=DAILY)


def test_offsets_need_a_partitioned_consumer():
    assert loaded(asset("b", 'consumes = ["h.a"]')).nodes[0].inputs == (Input("h", "a"),)
    assert "give the graph a `partition`" in sole(asset("b", 'consumes = [{ asset = "h.a", from = -1 }]'))


def test_a_cycle_is_reported_alone_with_its_path():
    found = messages(
        asset("root"),
        asset("a", 'consumes = ["b", "root"]'),
        asset("b", 'consumes = ["a"]'),
        asset("leaf", 'consumes = ["b"]'),
    )
    assert found == ["the graph has a cycle: a -> b -> a"]


def test_separate_cycles_are_each_reported():
    found = messages(node("a", 'after = ["a"]'), node("b", 'after = ["c"]'), node("c", 'after = ["b"]'))
    assert found == ["the graph has a cycle: a -> a", "the graph has a cycle: b -> c -> b"]


def test_a_check_follows_the_producer_and_guards_the_consumers():
    graph = loaded(
        node("extract", 'produces = "raw"'),
        node("rows", 'checks = "raw"', command="test {{ upstream.extract.rows }}"),
        node("nulls", 'checks = "raw"'),
        asset("clean", 'consumes = ["raw"]'),
        asset("report", 'consumes = ["clean"]'),
        node("log", 'after = ["extract"]'),
    )
    assert graph.by_name["rows"].upstreams == ("extract",)
    assert {each.name: each.guards for each in graph.nodes if each.guards} == {"clean": ("nulls", "rows")}
    assert graph.edges == 7


def test_a_check_of_an_unknown_asset_is_a_fault():
    assert "checks `rwa`, which no node produces; did you mean `raw`?" in sole(
        asset("raw"), node("c", 'checks = "rwa"')
    )


def test_checks_that_wait_for_each_others_consumers_are_a_cycle():
    message = sole(
        *(asset(name) for name in "ab"),
        asset("x", 'consumes = ["a"]'),
        asset("y", 'consumes = ["b"]'),
        node("check_a", 'checks = "a"', 'after = ["y"]'),
        node("check_b", 'checks = "b"', 'after = ["x"]'),
    )
    assert message.startswith("the graph has a cycle: x -> check_a -> y -> check_b -> x; ")


@given(st.data())
def test_a_check_guards_exactly_the_consumers_that_it_does_not_depend_on(data):
    def some(names):
        return data.draw(st.lists(st.sampled_from(names), max_size=2, unique=True)) if names else []

    assets = [f"a{n}" for n in range(6)]
    reads = {name: some(assets[:at]) for at, name in enumerate(assets)}
    checks = {f"c{n}": (data.draw(st.sampled_from(assets)), some(assets)) for n in range(3)}
    waits = reads | {name: [checked, *after] for name, (checked, after) in checks.items()}

    def above(name, edges):
        found = list(edges[name])
        for reached in found:
            found += [more for more in edges[reached] if more not in found]
        return found

    guards = {
        name: [c for c, (checked, _) in checks.items() if checked in read and name not in above(c, waits)]
        for name, read in reads.items()
    }
    nodes = [asset(name, f"consumes = {read}") for name, read in reads.items()]
    nodes += [
        node(name, f'checks = "{checked}"', f"after = {after}") for name, (checked, after) in checks.items()
    ]
    text = definition(*data.draw(st.permutations(nodes)))
    whole = {name: waits[name] + guards.get(name, []) for name in waits}
    if any(name in above(name, whole) for name in whole):
        with pytest.raises(DefinitionError, match="has a cycle"):
            load_str(text)
    else:
        assert {each.name: list(each.guards) for each in load_str(text).nodes if each.produces} == guards


def test_a_member_is_given_only_what_the_params_mention():
    made = loaded(
        *(asset(name) for name in ("items", "used", "gate")),
        asset(
            "m",
            'consumes = ["items", "used", "gate", "h.a", "h.b"]',
            'each = "{{ upstream.items }}"',
            'when = "upstream.gate.open"',
            command="{{ item.x }} {{ upstream.used.path }} {{ upstream.h.a.0 }}",
        ),
    ).by_name["m"]
    assert made.member_inputs == ("h.a", "used")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            'params.env.A = "{{ item }}"',
            "parameter `env.A` refers to `item`, and the node does not declare `each`",
        ),
        ('each = "{{ item }}"', "`each` refers to `item`"),
        ('each = "[1]"\nwhen = "item > 1"', "`when` refers to `item`"),
        ('each = "{{ upstream.other }}"', "`each` refers to `other`, which is not an upstream of the node"),
        ('each = "{{ upstream"', "`each` is not a template"),
        ('when = "upstream.other.ok"', "`when` refers to `other`, which is not an upstream"),
        ('when = "1 +"', "`when` is not a condition"),
        (
            'when = "params.regoin == 1"',
            "`params.regoin`, which is not among the graph's `params`; did you mean",
        ),
        ('params.env.A = "{{ upstream.raw }}"', "that is an asset, so name its node, `extract`"),
        ('params.env.A = "{{ upstream.extrct }}"', "did you mean `extract`?"),
        ('params.env.A = "{{ upstream.h.b }}"', "did you mean `h.a`?"),
        ('params.env.A = "{{ upstream.check }}"', "`check`, which is not an upstream"),
    ],
)
def test_a_reference_must_mean_something_where_it_stands(line, expected):
    others = node("extract", 'produces = "raw"'), node("other"), node("check", 'checks = "raw"')
    reader = asset("b", 'consumes = ["raw", "h.a"]', line)
    assert expected in sole(*others, reader, graph='params = { region = "eu" }')


def test_a_long_chain_written_backwards_and_a_wide_fan_in_load():
    count = 30_000
    chain = [node(f"n{n}", f'after = ["n{n + 1}"]') for n in range(count)]
    every = [f"n{n}" for n in range(count)]
    assert loaded(*chain, node(f"n{count}"), node("join", f"after = {every}")).edges == 2 * count
