from datetime import time, timedelta
from pathlib import PurePosixPath

import msgspec
import pytest

from support.definitions import asset, loaded, messages, node, sole
from swale.definition.building import build_graph
from swale.definition.graph import Graph, Node, WindowSpec
from swale.errors import DefinitionError
from swale.flow.task import OnFailure, TriggerRule
from swale.loading import load_str
from swale.operators.registry import OperatorSet
from swale.periods.durations import LONGEST

EVERY_GRAPH_KEY = """
description = "all of it"
partition = "daily"
timezone = "Europe/Paris"
start = "2026-01-05"
schedule = "0 2 * * *"
catchup = "1w"
catchup_policy = "all"
catchup_max = 3
overlap = "queue"
max_active_runs = 2
notify = ["{{ env.HOOK }}"]
deadline = "1h30m"
on_failure = "stop"
workdir = "work"
python = "env/bin/python"
secrets = ["DSN"]
params = { region = "eu", since = 2026-01-01, at = [07:30:00, 2026-01-01T07:30:00Z], ratio = 1.0 }
resources = { db = 2 }
"""
EVERY_NODE_KEY = """
description = "one step"
after = ["a"]
trigger_rule = "all_done"
when = "params.region == 'eu'"
each = "[1, 2]"
on_failure = "continue"
pool = "slow"
priority = -3
resources = { db = 2 }
windows = [{ days = ["fri", "Monday"], start = "22:00", end = 06:00:00 }]
timeout = "90s"
retries = 4
backoff = "250ms"
max_backoff = "1m"
retry_on = "any"
"""


def built(*nodes, **graph):
    """The graph of a document as a `Dag` would give it."""
    shell = {"operator": "shell", "params": {"command": "true"}}
    document = {"graph": {"name": "g", **graph}, "node": [shell | keys for keys in nodes]}
    return build_graph(document, OperatorSet.builtin(), file=None, source="")


def test_only_the_required_keys_give_the_defaults():
    graph = loaded(asset("a"))
    only = Node("a", "shell", graph.nodes[0].fingerprint, params={"command": "true"}, produces="a")
    assert graph == Graph("g", (only,), graph.hash)
    assert (graph.partition, graph.schedule, graph.catchup) == ("none", None, None)
    assert (only.pool, only.retries, only.on_failure) == ("default", 0, None)


def test_every_graph_key_reaches_the_graph():
    graph = loaded(graph=EVERY_GRAPH_KEY)
    assert graph == Graph(
        name="g",
        nodes=graph.nodes,
        hash=graph.hash,
        description="all of it",
        partition="daily",
        timezone="Europe/Paris",
        start="20260105",
        schedule="0 2 * * *",
        catchup=604_800,
        catchup_policy="all",
        catchup_max=3,
        overlap="queue",
        max_active_runs=2,
        notify=("{{ env.HOOK }}",),
        deadline=5400,
        on_failure=OnFailure.STOP,
        workdir="work",
        python="env/bin/python",
        secrets=("DSN",),
        params={
            "region": "eu",
            "since": "2026-01-01",
            "at": ["07:30:00", "2026-01-01T07:30:00+00:00"],
            "ratio": 1.0,
        },
        resources={"db": 2},
    )
    assert graph.nodes[0].on_failure is None


def test_every_node_key_reaches_the_node():
    made = loaded(node("a"), node("b", EVERY_NODE_KEY), graph=EVERY_GRAPH_KEY).by_name["b"]
    assert made == Node(
        name="b",
        operator="shell",
        fingerprint=made.fingerprint,
        params={"command": "true"},
        upstreams=("a",),
        reads_params=("region",),
        trigger_rule=TriggerRule.ALL_DONE,
        on_failure=OnFailure.CONTINUE,
        when="params.region == 'eu'",
        each="[1, 2]",
        pool="slow",
        priority=-3,
        resources={"db": 2},
        windows=(WindowSpec((0, 4), time(22), time(6)),),
        timeout=90,
        retries=4,
        backoff=0.25,
        max_backoff=60,
        retry_on="any",
        description="one step",
    )


def test_a_graph_reads_back_from_json_unchanged():
    graph = loaded(node("a"), node("b", EVERY_NODE_KEY), graph=EVERY_GRAPH_KEY)
    assert msgspec.json.decode(msgspec.json.encode(graph), type=Graph) == graph


@pytest.mark.parametrize(
    ("partition", "start", "key"),
    [
        ("daily", "2026-09-15", "20260915"),
        ("daily", "20260915", "20260915"),
        ("daily", '"20260915"', "20260915"),
        ("hourly", "2026-09-15T02:00:00", "20260915T02"),
        ("hourly", "2026-09-15T04:00:00+02:00", "20260915T02"),
        ("yearly", "2026", "2026"),
    ],
)
def test_start_may_be_written_without_quotes(partition, start, key):
    assert loaded(graph=f'partition = "{partition}"\nstart = {start}').start == key


def test_a_window_is_all_day_and_every_day_unless_it_says_otherwise():
    windows = 'windows = [{ days = ["SAT"] }, { start = "6:15:30", end = "24:00" }]'
    assert loaded(node("a", windows)).nodes[0].windows == (
        WindowSpec((5,), time(0), time(0)),
        WindowSpec((0, 1, 2, 3, 4, 5, 6), time(6, 15, 30), time(0)),
    )


def test_a_long_backoff_is_not_cut_short_by_the_default_cap():
    assert loaded(node("a", 'backoff = "10m"')).nodes[0].max_backoff == 600
    assert loaded(node("a", 'backoff = "10m"', 'max_backoff = "1m"')).nodes[0].max_backoff == 60


def test_an_unpartitioned_graph_may_have_a_schedule():
    assert loaded(graph='schedule = "@daily"').schedule == "@daily"


@pytest.mark.parametrize(
    ("text", "seconds"), [("30s", 30), ("5m", 300), ("6h", 21_600), ("7d", 604_800), ("7w", 4_233_600)]
)
def test_durations_become_seconds(text, seconds):
    assert loaded(graph=f'catchup = "{text}"').catchup == seconds


@pytest.mark.parametrize("text", ["", "7", "d", "7 d", "-7d", "1.5h", "7dd", "9" * 20 + "d"])
def test_a_bad_duration_is_named_with_its_key(text):
    assert sole(graph=f'catchup = "{text}"').startswith(f"catchup: `{text}` is not a duration")


@pytest.mark.parametrize("name", ["", "Orders", "orders-daily", "orders daily", "ordérs"])
def test_a_name_holds_only_lower_case_letters_digits_and_underscores(name):
    assert sole(node(name)).endswith("the name is not `[a-z0-9_]+`")
    assert f"asset name `{name}` is not" in sole(node("a", f'produces = "{name}"'))


def test_the_graph_and_node_names_may_take_98_bytes():
    assert loaded(node("2" * 97), node("orders_daily_2")).edges == 0
    assert "exceed 98 bytes" in sole(node("n" * 98))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('partition = "dayly"', "did you mean `daily`?"),
        ('timezone = "Paris"', "did you mean `Europe/Paris`?"),
        ('schedule = "0 0 30 2 *"', "never fires"),
        ('start = "2026-01-01"', "without `partition`"),
        (
            'partition = "weekly"\nstart = 2026-01-01',
            "start: `2026-01-01` is not among the weekly partitions",
        ),
        ("start = 1.5", "start: the number 1.5 is not a partition"),
        ('catchup_policy = "newest"', "must be one of `latest`, `all`, `skip`, not `newest`"),
        ('on_failure = "fail-fast"', "did you mean `fail_fast`?"),
        ("max_active_runs = 0", "`max_active_runs` must be at least 1"),
        ("catchup_max = true", "`catchup_max` must be an integer, not `true`"),
        ("deadline = 60", 'write text with a unit, such as "30s"'),
        ('notify = ["{{ partition }}"]', "may refer only to `env`"),
        ('notify = ["{{ env.A"]', "`notify.0` is not a template"),
        ('workdir = ""', "workdir: `` is not a path"),
        ("params = { x = [nan] }", "`params.x.0` must be a finite number"),
        ('params = { "a.b" = 1 }', "the name `a.b` may hold only"),
        ("params = 3", "`params` must be a table, not the number 3"),
        ("resources = { db = 0 }", "`resources.db` must be at least 1"),
    ],
)
def test_a_bad_graph_value_is_one_fault(line, expected):
    assert expected in sole(graph=line)


@pytest.mark.parametrize("line", ['notify = "https://u:hunter2@host"', 'secrets = ["hunter2!"]'])
def test_a_fault_does_not_show_what_may_be_a_secret(line):
    assert "hunter2" not in sole(graph=line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("retries = -1", "`retries` must be at least 0"),
        ("retries = 4294967296", "`retries` must be at most 4,294,967,295"),
        ('retries = "3"', "`retries` must be an integer, not a string"),
        ("retry = 1", "unknown key `retry`; did you mean `retries`?"),
        ("priorty = 1", "unknown key `priorty`; did you mean `priority`?"),
        ('after = "b"', "must be an array, not a string: put it in square brackets"),
        ('trigger_rule = "ALL_DONE"', "did you mean `all_done`?"),
        ('timeout = "0s"', "a `timeout` of zero"),
        ("resources = { db = 3 }", "needs 3 of resource `db`, whose capacity is 2"),
        ("resources = { dbs = 1 }", "unknown resource `dbs`; did you mean `db`?"),
        ("windows = [{ days = [] }]", "never opens"),
        ('windows = [{ days = ["thurs"] }]', "did you mean `thu`?"),
        ('windows = [{ start = "25:00" }]', "windows.0.start: `25:00` is not a time of day"),
        ('windows = [{ ende = "02:00" }]', "unknown key `ende` in `windows.0`; did you mean `end`?"),
        ("params.env = { A = inf }", "parameter `env.A` must be a finite number"),
        ("params.retries = 3", "it is a key of the node"),
        ('upstreams = ["a"]', "unknown key `upstreams`; did you mean `after`?"),
        ('member_inputs = ["a"]', "unknown key `member_inputs`"),
        ('reads_params = ["a"]', "unknown key `reads_params`"),
    ],
)
def test_a_bad_node_value_is_one_fault_that_names_the_node(line, expected):
    message = sole(node("a", line), graph="resources = { db = 2 }")
    assert message.startswith("node `a`: ")
    assert expected in message


def operated(operator, params):
    return f'[[node]]\nname = "a"\noperator = "{operator}"\nparams = {{ {params} }}'


@pytest.mark.parametrize(
    ("operator", "params"),
    [
        ("subprocess", "argv = []"),
        ("subprocess", 'argv = ["x"], extra = 1'),
        ("subprocess", ""),
        ("http", 'url = "u", method = "a b"'),
        ("http", 'url = "u", timeout = "5"'),
        ("http", 'url = "u", extra = 1'),
        ("http", ""),
        ("http", 'url = "u", poll = { path = "s", done = [] }'),
        ("http", 'url = "u", poll = { path = "s" }'),
        ("http", 'url = "u", poll = { path = "job..state", done = [1] }'),
        ("http", 'url = "u", poll = { path = "s", done = [1], extra = 1 }'),
    ],
)
def test_params_that_the_operator_refuses_are_a_fault(operator, params):
    assert f"the parameters of operator `{operator}` are invalid: " in sole(operated(operator, params))


def test_params_are_kept_as_written_and_get_their_defaults_from_the_operator():
    def typed(operator, params):
        return (
            OperatorSet.builtin().find(operator)[1].read(loaded(operated(operator, params)).nodes[0].params)
        )

    request = typed("http", 'url = "u", method = "post", timeout = "5m"')
    assert (request.method, request.timeout) == ("post", 300)
    wait = typed("object_exists", 'url = "u"')
    assert (wait.interval, wait.timeout) == (60, 86_400)


def test_only_the_operators_that_are_given_exist():
    with pytest.raises(DefinitionError, match="unknown operator `shell`"):
        load_str('[graph]\nname = "g"\n' + node("a"), OperatorSet())
    assert messages(operated("shel", "")) == ["node `a`: unknown operator `shel`; did you mean `shell`?"]


def test_a_dag_may_give_python_values():
    params = {"paths": (PurePosixPath("a/b"),), "rule": TriggerRule.ALL_DONE, "nothing": None}
    graph = built({"name": "a", "timeout": timedelta(minutes=2), "when": None}, params=params, schedule=None)
    assert graph.params == {"paths": ["a/b"], "rule": "all_done", "nothing": None}
    assert graph.nodes[0].timeout == 120
    assert built({"name": "a", "timeout": timedelta.max}).nodes[0].timeout == LONGEST


def test_a_dag_is_refused_the_values_that_json_cannot_hold():
    endless = []
    endless += [endless, endless]
    with pytest.raises(DefinitionError) as raised:
        built({"name": "a"}, params={"a": {1}, "b": {1: 2}, "c": "\udcff", "d": endless, "e": 10**400})
    assert [fault.message.split("`")[1] for fault in raised.value.faults] == [
        f"params.{key}" for key in "abcde"
    ]


def test_a_dag_may_name_upstreams_and_add_to_what_templates_mention():
    mapped = {"each": "[1]", "upstreams": ["task"], "member_inputs": ["task"], "reads_params": ["n"]}
    made = built({"name": "task"}, {"name": "a", "produces": "a", **mapped}, params={"n": 1}).nodes[1]
    assert (made.upstreams, made.member_inputs, made.reads_params) == (("task",), ("task",), ("n",))
    with pytest.raises(DefinitionError, match=r"(?s)unknown node `task`.*`params.n`, which is not among"):
        built({"name": "a", **mapped})
