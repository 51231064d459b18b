"""What is read around a change of the clocks that repeats more than one hour, or of the partitions."""

import msgspec
import pytest

from support.lab import asset, broken, define
from swale import BackfillOptions
from swale.periods.partitions import Grid

HOURS = [f"20251026T{hour}" for hour in ("00", "01", "02", "01b", "02b", "03")]
MINUTES = [f"20250406T{time}" for time in ("0245", "0300", "0330", "0245b", "0300b", "0345")]


def troll():
    return define("g", asset("a"), partition="hourly", timezone="Antarctica/Troll")


def chatham():
    return define("g", asset("a"), partition="15m", timezone="Pacific/Chatham")


@pytest.mark.parametrize(("graph", "keys"), [(troll, HOURS), (chatham, MINUTES)])
def test_runs_are_listed_and_paged_in_the_order_of_time(lab, graph, keys):
    def listed(**options):
        return [run.partition for run in lab.client.runs.list("g", **options)]

    for key in keys:
        lab.run(graph(), key)
        assert lab.client.runs.summary("g", "latest").partition == key
        assert lab.client.graphs.get("g").latest.partition == key
        assert lab.client.overview.card("g").recent[-1].partition == key
    for at, key in enumerate(keys):
        assert listed(limit=len(keys) - at) == listed(since=key) == keys[at:]
        assert listed(before=key) == keys[:at]


@pytest.mark.parametrize("keys", [HOURS[2:4], HOURS[:4], HOURS[2:]])
def test_a_backfill_and_the_assets_count_every_run_of_a_range_that_ends_there(lab, keys):
    lab.outcomes["a"] = [broken()] * len(keys)
    options = BackfillOptions(max_parallel=1, on_failure="continue")
    report = lab.backfill(lab.client.backfills.plan(troll(), keys[0], keys[-1], options))
    assert report.summary.failed == len(keys)
    lab.take_started()
    again = lab.client.backfills.resume(report.backfill.id, BackfillOptions(max_parallel=1, rerun="failed"))
    assert lab.backfill(again).summary.succeeded == len(keys)
    assert [job.run.partition for job in lab.started] == keys
    (view,) = lab.client.assets.list("g", first=keys[0], last=keys[-1])
    assert view.counts["built"] == len(keys)


def shown(lab):
    """The partitions of the assets, which those of the calendar must match."""
    keys = [each.key for each in lab.client.assets.list("g")[0].partitions]
    assert [day.partition for day in lab.client.partitions.calendar("g").partitions] == keys
    return keys


def test_an_open_range_begins_and_ends_where_its_runs_do_in_time(lab):
    for key in HOURS[2:4]:
        lab.run(troll(), key)
    assert shown(lab) == HOURS[2:4]


def test_runs_from_before_a_graph_had_partitions_are_its_oldest(lab):
    keys = ["none", "trial", "20260901", "20260902"]
    for key in keys:
        lab.run(define("g", asset("a"), partition="daily" if key.isdigit() else "none"), key)
        assert lab.client.runs.summary("g", "latest").partition == key
    for at, key in enumerate(keys):
        assert [run.partition for run in lab.client.runs.list("g", limit=len(keys) - at)] == keys[at:]
        assert [run.partition for run in lab.client.runs.list("g", since=key)] == keys[at:]
        assert [run.partition for run in lab.client.runs.list("g", before=key)] == keys[:at]
    assert shown(lab) == keys[2:]


def test_runs_of_an_earlier_kind_of_partition_hide_none_of_the_present_kind(lab):
    for key in "20260901T05", "20260904T23":
        lab.run(define("g", asset("a"), partition="hourly"), key)
    lab.run(define("g", asset("a"), partition="daily"), "20260902")
    assert shown(lab) == ["20260901", "20260902", "20260903", "20260904"]
    assert lab.client.assets.list("g")[0].counts["built"] == 1


def test_an_open_range_leaves_out_the_runs_before_a_later_start(lab):
    for key in "20260901", "20260904":
        lab.run(define("g", asset("a"), partition="daily"), key)
    lab.client.graphs.publish(define("g", asset("a"), partition="daily", start="20260903"))
    assert shown(lab) == ["20260903", "20260904"]


@pytest.mark.parametrize(("graph", "keys"), [(troll, HOURS), (chatham, MINUTES)])
def test_a_backfill_gives_each_node_the_interval_of_its_partition(lab, graph, keys):
    lab.backfill(lab.client.backfills.plan(graph(), keys[0], keys[-1], BackfillOptions(max_parallel=1)))
    grid = Grid(graph().partition, graph().timezone)
    given = {job.run.partition: msgspec.json.encode(job.run.interval) for job in lab.started}
    assert [given[key] for key in keys] == [msgspec.json.encode(grid.interval(key)) for key in keys]
