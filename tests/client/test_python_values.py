"""What a program is likely to pass, and the command line never does."""

from datetime import date, datetime, timedelta

import pytest

from support.lab import asset, define
from swale import Daemon, UserError


@pytest.mark.parametrize("kind", ["none", "daily"])
def test_a_backfill_takes_dates_and_times_as_it_takes_their_text(lab, kind):
    graph = define("g", asset("a"), partition=kind)
    for end, count in (date(2024, 1, 3), 3), (datetime.fromisoformat("2024-01-03T00:00Z"), 2):
        assert lab.client.backfills.plan(graph, date(2024, 1, 1), end).record.plan.count == count


def test_a_catch_up_window_alone_means_all_that_lies_within_it(lab):
    lab.client.graphs.publish(define("g", asset("a")))
    create = lab.client.schedules.create
    assert create("g", "@hourly", catchup_window=86400).catchup_policy == "all"
    assert create("g", "@daily", catchup_window=86400, catchup_policy="skip").catchup_policy == "skip"


def test_why_refuses_a_node_without_a_partition(lab):
    lab.run(define("g", asset("a")))
    with pytest.raises(UserError, match="name a partition"):
        lab.client.why("g", node="a")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"pools": {"Big/one": 1}}, "cannot name a pool"),
        ({"grace": -1}, "`grace` is -1"),
        ({"sync_interval": float("nan")}, "`sync_interval` is nan"),
        ({"retention": timedelta(days=1)}, "a number of seconds"),
    ],
)
def test_a_daemon_refuses_settings_that_cannot_work_before_it_makes_a_store(tmp_path, settings, said):
    with pytest.raises(UserError, match=said):
        Daemon(tmp_path / "store", **settings)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("kind", "given", "key"),
    [
        ("daily", date(2024, 1, 2), "20240102"),
        ("daily", 20240102, "20240102"),
        ("hourly", datetime.fromisoformat("2024-01-02T04:00+01:00"), "20240102T03"),
    ],
)
def test_a_date_a_time_or_a_number_names_a_partition(lab, kind, given, key):
    client = lab.client
    client.graphs.publish(define("g", asset("a"), partition=kind))
    lab.daemon()
    lab.answer(client.requests.start("g", given))
    assert client.runs.get("g", given).partition == client.why("g", given).partition == key
    assert [run.partition for run in client.runs.list("g", since=given)] == [key]
    assert [each.key for each in client.assets.list("g", first=given, last=given)[0].partitions] == [key]


@pytest.mark.parametrize("given", [None, 1.5, True])
def test_any_other_value_is_refused_as_a_partition(lab, given):
    lab.client.graphs.publish(define("g", asset("a")))
    with pytest.raises(UserError, match=f"not a `{type(given).__name__}`"):
        lab.client.requests.start("g", [given])
