"""What is read around a change of the clocks that repeats more than one hour."""

import pytest

from support.lab import asset, broken, define
from swale import BackfillOptions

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
