import pytest

from support.definitions import asset, loaded, node
from swale.definition.notes import notes


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ('catchup = "1d"', "`catchup` does nothing without a schedule"),
        ('catchup_policy = "all"', "`catchup_policy` does nothing without a schedule"),
        ("catchup_max = 2", "`catchup_max` does nothing without a schedule"),
        ('overlap = "skip"', "`overlap` does nothing without a schedule"),
        ('deadline = "1h"', "`deadline` does nothing without a schedule"),
        ('schedule = "@daily"\ndeadline = "1h"', "alerts nobody without `notify`"),
        ('schedule = "@daily"\ncatchup_max = 2', "under the catch-up policy `latest`"),
        ("resources = { db = 1 }", "no node holds the resource `db`"),
        ('notify = ["json://host/token"]', "`notify.0` is stored as written"),
    ],
)
def test_a_graph_key_that_misleads_gets_a_note(graph, expected):
    (note,) = notes(loaded(graph=graph))
    assert expected in note


@pytest.mark.parametrize(
    ("schedule", "partition", "count"),
    [
        ("0 2 * * *", "daily", 0),
        ("0 * * * *", "hourly", 0),
        ("0 2,3 * * *", "none", 0),
        ("0 2 * * 1-5", "daily", 1),
        ("0 2,3 * * *", "hourly", 1),
        ("0 2 * * *", "hourly", 1),
        ("0 2,3 * * *", "daily", 1),
        ("0 0,12 * * *", "daily", 1),
        ("*/30 * * * *", "hourly", 1),
    ],
)
def test_a_schedule_that_does_not_fire_once_per_partition_loads_with_a_note(schedule, partition, count):
    found = notes(loaded(graph=f'schedule = "{schedule}"\npartition = "{partition}"'))
    assert [note.startswith(f"schedule: `{schedule}` ") for note in found] == [True] * count


@pytest.mark.parametrize(
    ("text", "graph", "expected"),
    [
        (node("a", 'trigger_rule = "one_failed"'), "", "no upstreams"),
        (node("a", 'retry_on = "any"'), "", "while `retries` is 0"),
        (node("a", 'pool = "Big"'), "", "cannot serve the pool `Big`"),
        (node("a", command="{{ interval.date }}"), "", "`interval` has a value only"),
        (asset("a", 'consumes = [{ asset = "a", to = -1 }]'), 'partition = "daily"', "has a `start`"),
    ],
)
def test_a_node_key_that_misleads_gets_a_note(text, graph, expected):
    (note,) = notes(loaded(text, graph=graph))
    assert note.startswith("node `a`: ")
    assert expected in note


def test_the_same_keys_used_well_get_none():
    graph = """
partition = "daily"
start = 2026-01-01
schedule = "@daily"
catchup = "7d"
catchup_max = 3
overlap = "skip"
deadline = "1h"
notify = ["{{ env.HOOK }}"]
resources = { db = 1 }
"""
    first = asset("a", 'consumes = [{ asset = "a", to = -1 }]', command="{{ interval.date }}")
    keys = 'after = ["a"]', 'trigger_rule = "all_done"', 'retry_on = "any"', "retries = 1", "resources.db = 1"
    assert notes(loaded(first, node("b", *keys), graph=graph)) == []


def test_nodes_with_the_same_note_share_a_line():
    (note,) = notes(loaded(*(node(f"n{n}", 'retry_on = "any"') for n in range(8))))
    assert note.startswith("nodes `n0`, `n1`, `n2`, `n3`, `n4` and 3 more: ")
