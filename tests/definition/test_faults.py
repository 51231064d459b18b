import pytest

from support.definitions import asset, definition, faults_in, messages, node, sole


def assert_in_order(found, *fragments):
    assert len(found) == len(fragments), found
    for message, fragment in zip(found, fragments, strict=True):
        assert fragment in message


def test_faults_of_every_kind_come_together_each_with_its_line():
    text = """\
[graph]
name = "Bad-Graph"
schedule = "every day"

[[node]]
name = "Extract"
produces = "Raw"
consumes = ["missing"]
operator = "sql"

[[node]]
name = "x"
produces = "dup"
operator = "subprocess"

[[node]]
name = "x"
produces = "dup"
operator = "shell"
params.command = "echo {{ partition"

[[node]]
name = "t"
after = [
    "u",
    "nowhere",
]
operator = "shell"
retries = "many"
params.command = "true"

[[node]]
name = "u"
after = ["t"]
operator = "shell"
params.command = "true"
"""
    expected = [
        (29, "`retries` must be an integer"),
        (2, "graph name `Bad-Graph` is not"),
        (3, "`every day` is not a cron expression"),
        (6, "node `Extract`: the name is not"),
        (17, "node `x`: the name is defined more than once"),
        (7, "asset name `Raw` is not"),
        (18, "asset `dup` is produced by more than one node: x, x"),
        (8, "consumes `missing`, which no node produces"),
        (26, "`after` refers to unknown node `nowhere`"),
        (9, "unknown operator `sql`"),
        (11, "`argv` is required"),
        (20, "parameter `command` is not a template"),
        (24, "the graph has a cycle: t -> u -> t"),
    ]
    faults = faults_in(text)
    assert_in_order([fault.message for fault in faults], *(fragment for _, fragment in expected))
    assert [fault.line for fault in faults] == [line for line, _ in expected]


def test_keys_of_the_other_kind_of_node_are_faults():
    found = messages(
        asset("root"),
        asset("a", 'after = ["root"]', 'trigger_rule = "all_succeeded"', 'checks = "root"'),
        node("t", 'consumes = ["root"]'),
    )
    assert_in_order(found, "has no `after`", "has no `trigger_rule`", "has no `checks`", "has no `consumes`")


def test_a_bad_duration_does_not_hide_an_unknown_operator():
    found = messages('[[node]]\nname = "a"\noperator = "sql"', graph='catchup = "7x"')
    assert_in_order(found, "catchup: `7x` is not a duration", "unknown operator `sql`")


def test_an_empty_graph_is_a_fault_beside_its_bad_name():
    found = [fault.message for fault in faults_in('[graph]\nname = "BAD"')]
    assert_in_order(found, "graph name `BAD` is not", "the graph is empty")


def test_templates_are_checked_in_key_order_even_when_the_params_are_invalid():
    found = messages("""
[[node]]
name = "a"
operator = "subprocess"
params.argv = ["x"]
params.nested = { list = ["ok", "{{ upstream.b }} {{ upstream.b.rows }}"], broken = "{{ partition" }
""")
    assert_in_order(
        found,
        "unknown key `nested`",
        "parameter `nested.broken` is not a template: `{{` at byte 0 is not closed",
        "parameter `nested.list.1` refers to `b`, which is not an upstream of the node",
    )


def test_the_sound_items_of_an_array_are_checked_beside_a_bad_one():
    found = messages(node("a", 'after = [3, "nowhere"]'))
    assert_in_order(found, "`after.0` must be a string", "unknown node `nowhere`")


def test_a_lost_edge_does_not_hide_a_reference_that_it_cannot_account_for():
    found = messages(node("a", 'after = ["nowhere"]', command="{{ upstream.elsewhere }}"))
    assert_in_order(found, "unknown node `nowhere`", "refers to `elsewhere`")


def test_a_bad_capacity_does_not_hide_another_unknown_resource():
    found = messages(node("a", "resources = { db = 1, gpu = 1 }"), graph='resources = { db = "2" }')
    assert_in_order(found, "`resources.db` must be an integer", "unknown resource `gpu`")


READER = asset("clean", 'consumes = ["raw"]', command="{{ upstream.extract.rows }}")


@pytest.mark.parametrize(
    ("nodes", "graph", "expected"),
    [
        ([node("extract", 'produce = "raw"'), READER], "", "did you mean `produces`?"),
        ([node("extract", 'produces = ["raw"]'), READER], "", "`produces` must be a string"),
        ([node("extract", 'produces = "rwa"'), READER], "", "consumes `raw`, which no node produces"),
        ([node("extract", 'produces = "raw"').replace("name", "nme"), READER], "", "did you mean `name`?"),
        (
            [node("x", 'produces = "raw"'), node("extract", 'produces = "raw"'), READER],
            "",
            "more than one node",
        ),
        ([asset("a"), node("b", 'prodces = "b"', 'consumes = ["a"]')], "", "did you mean `produces`?"),
        ([node("Bad"), node("b", 'after = ["Bad"]')], "", "the name is not"),
        ([node("1").replace('"1"', "1"), node("b", 'after = ["1"]')], "", "`name` must be a string"),
        ([node("a"), node("a", 'after = ["a"]')], "", "defined more than once"),
        ([node("a"), node("b", 'after = "a"', command="{{ upstream.a }}")], "", "must be an array"),
        ([node("a"), asset("b", 'after = ["a"]', command="{{ upstream.a }}")], "", "has no `after`"),
        ([node("a", "each = 3", command="{{ item }}")], "", "`each` must be a string"),
        ([node("a").replace("params", "param")], "", "did you mean `params`?"),
        ([node("a").replace("operator", "operater")], "", "did you mean `operator`?"),
        ([node("a", command="{{ params.n }}")], "parms = { n = 1 }", "did you mean `params`?"),
        ([node("a", command="{{ params.n }}")], "params = { n = nan }", "finite"),
        ([node("a", "resources = { db = 1 }")], "resource = { db = 1 }", "did you mean `resources`?"),
        ([asset("a", 'consumes = [{ asset = "h.a", to = -1 }]')], 'partiton = "daily"', "`partition`?"),
        ([], 'partition = "dayly"\nstart = 2026-01-01', "partition: "),
        ([], 'timezone = "Mars"\npartition = "daily"\nschedule = "@daily"\nstart = 2026-01-01', "timezone: "),
    ],
)
def test_one_mistake_is_one_fault(nodes, graph, expected):
    assert expected in sole(*nodes, graph=graph)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (node("a"), "the `[graph]` table is missing"),
        ("[graph]\n" + node("a"), "`name` is missing in `[graph]`"),
        ("graph = 3\n" + node("a"), "`graph` must be a table"),
        (definition().replace("[graph]", "[grph]"), "did you mean `graph`?"),
        (definition().replace("[[node]]", "[[nodes]]"), "did you mean `node`?"),
        (definition().replace("[[node]]", "[node]"), "begin each node with `[[node]]`"),
        ('schedule = "@daily"\n' + definition(), "it belongs under `[graph]`"),
        (definition() + "[params]", "write `[node.params]`"),
        ('node = [3]\n[graph]\nname = "g"', "node 1: `node` must be a table"),
        (definition().replace('name = "a"', ""), "node 1: `name` is missing"),
    ],
)
def test_a_mistake_in_the_layout_of_the_file_is_one_fault(text, expected):
    (fault,) = faults_in(text)
    assert expected in fault.message


def test_a_fault_is_one_short_line_whatever_it_quotes():
    message = sole(node("a", 'after = ["x\\ny\\u001b' + "z" * 100_000 + '"]'))
    assert "x\\ny\\x1b" in message
    assert len(message) < 200


def test_a_file_full_of_faults_has_each_reported_and_the_first_with_a_suggestion():
    count = 20_000
    faults = faults_in(definition(*(node(f"step{n}", f'after = ["stp{n}"]') for n in range(count))))
    assert [fault.line for fault in faults] == list(range(7, 6 * count + 7, 6))
    assert faults[0].message.endswith("did you mean `step0`?")


def test_a_pool_name_that_could_not_stand_in_a_key_is_a_fault():
    (message,) = messages(node("a", 'pool = "a/b"'))
    assert "the pool `a/b` is not" in message
