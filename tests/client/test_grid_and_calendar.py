import pytest

from support.lab import asset, broken, define, ok, task
from swale.errors import NotFound, UserError


def rows(grid):
    return {row.node: row.states for row in grid.rows.items}


def days(calendar):
    return {day.partition[-2:]: day.state for day in calendar.partitions}


def test_a_grid_agrees_with_each_settled_run_and_shows_the_gaps(lab):
    nodes = asset("a"), asset("b", "a"), task("alarm", "b", trigger_rule="one_failed")
    lab.outcomes["a"] = [ok(), broken()]
    for day in "20260901", "20260903":
        lab.run(define("g", *nodes, partition="daily"), day)
    lab.client.graphs.publish(define("g", *nodes, asset("new"), partition="daily"))
    grid = lab.client.partitions.grid("g")
    assert [column.run and column.run.state for column in grid.columns] == ["complete", None, "failed"]
    assert rows(grid) == {
        "a": ["succeeded", None, "failed"],
        "b": ["succeeded", None, "blocked"],
        "alarm": ["skipped", None, "succeeded"],
        "new": [None, None, None],
    }


def test_a_grid_never_shows_a_dead_engine_as_running(lab):
    engine = lab.begin(define("g", asset("a"), asset("b", "a")))
    lab.advance(0.5)
    assert rows(lab.client.partitions.grid("g")) == {"a": ["running"], "b": ["waiting"]}
    lab.kill(engine)
    assert rows(lab.client.partitions.grid("g")) == {"a": ["waiting"], "b": ["waiting"]}


@pytest.mark.parametrize("kind", ["daily", "none"])
def test_earlier_windows_cover_every_partition_once(lab, kind):
    keys = [f"202609{day:02}" for day in range(1, 8)]
    for key in keys:
        lab.run(define("g", asset("a"), partition=kind), key)
    seen, last = [], None
    while not seen or last:
        grid = lab.client.partitions.grid("g", last=last, limit=3)
        seen, last = [column.partition for column in grid.columns] + seen, grid.earlier
    assert seen == keys


def test_a_later_window_stops_at_the_newest_partition(lab):
    for key in "20260901", "20260907":
        lab.run(define("g", asset("a"), partition="daily"), key)
    later = [lab.client.partitions.grid("g", last=f"2026090{day}", limit=3).later for day in (3, 6, 7)]
    assert later == ["20260906", "20260907", None]


def test_a_grid_of_too_many_cells_is_refused(lab):
    lab.run(define("g", asset("a")))
    with pytest.raises(UserError, match="at most 5,000 cells"):
        lab.client.partitions.grid("g", limit=101, per_page=50)


def test_a_calendar_tells_built_stale_failed_missing_and_running_apart(lab):
    def graph(command):
        return define("g", asset("a"), asset("b", "a", params={"command": command}), partition="daily")

    lab.run(graph("old"), "20260901")
    lab.run(graph("new"), "20260902")
    lab.outcomes["b"] = [broken("disk full")]
    lab.run(graph("new"), "20260903")
    lab.begin(graph("new"), "20260905")
    lab.advance(1.5)
    whole = lab.client.partitions.calendar("g")
    assert days(whole) == {"01": "stale", "02": "built", "03": "failed", "04": "missing", "05": "running"}
    assert whole.partitions[0].reason == "`b`: its definition, params or code changed"
    assert whole.partitions[2].reason.startswith("b: disk full")
    assert days(lab.client.partitions.calendar("g", asset="b")) == days(whole)
    assert lab.client.partitions.calendar("g", asset="a").counts["built"] == 4
    with pytest.raises(NotFound, match="does not have an asset `c`"):
        lab.client.partitions.calendar("g", asset="c")


def test_a_calendar_of_tasks_alone_follows_their_runs(lab):
    lab.run(define("g", task("t"), partition="daily"), "20260901")
    assert days(lab.client.partitions.calendar("g")) == {"01": "built"}


def test_a_window_of_a_vast_backfill_holds_just_its_partitions(lab):
    graph = define("g", asset("a"), partition="1m")
    lab.client.graphs.publish(graph)
    lab.run(graph, "10000101T0001")
    name = lab.client.backfills.detach(lab.client.backfills.plan("g", "1000-01-01", "1999-12-31"))
    window = lab.client.backfills.get(name, offset=1, limit=2, brief=True)
    assert {each.key[-2:]: each.status for each in window.partitions} == {"01": "succeeded", "02": "queued"}
    assert window.backfill.plan.count > 500_000_000


def test_a_range_takes_latest_reaches_past_the_runs_and_is_refused_backwards(lab):
    graph = define("g", asset("a"), partition="daily")

    def keys(**ends):
        return [each.key for each in lab.client.assets.list("g", **ends)[0].partitions]

    lab.client.graphs.publish(graph)
    assert [column.partition for column in lab.client.partitions.grid("g", last="20260901").columns] == [
        "20260901"
    ]
    for day in "20260902", "20260903":
        lab.run(graph, day)
    assert keys(first="latest") == ["20260903"]
    assert (keys(first="20260910"), keys(last="20260801")) == (["20260910"], ["20260801"])
    with pytest.raises(UserError, match="is empty"):
        keys(first="20260903", last="20260902")
