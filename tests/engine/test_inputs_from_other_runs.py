import json

import pytest

from support.lab import asset, broken, define, ok
from swale import Refused
from swale.operators.job import Skipped
from swale.periods.partitions import Grid

NEW_YORK = "America/New_York"


@pytest.fixture(autouse=True)
def _outputs_name_their_partition(lab):
    lab.outcomes["raw"] = lambda job: ok(job.run.partition)


def producer(partition="daily", *nodes, **keys):
    return define("up", asset("raw"), *nodes, partition=partition, **keys)


def consumer(partition="daily", entry="up.raw", **keys):
    return define("down", asset("report", entry), partition=partition, **keys)


def read(lab, key="up.raw"):
    return json.loads(next(job for job in reversed(lab.started) if job.node.name == "report").inputs[key])


def test_a_consumer_waits_without_a_slot_and_says_for_what(lab):
    engine = lab.begin(consumer(), "20260915", concurrency=1)
    lab.advance(5)
    assert "has never been published or run" in lab.node("down", "20260915", "report").reason.text
    lab.run(producer(), "20260914")
    node = lab.node("down", "20260915", "report")
    assert (node.state, node.reason.names) == ("waiting", ("up/20260915",))
    lab.run(producer(), "20260915")
    lab.finish(engine, within=3)
    assert read(lab) == "20260915"


@pytest.mark.parametrize(("day", "hours"), [("20260308", 23), ("20260915", 24), ("20261101", 25)])
def test_a_daily_consumer_waits_for_every_hour_of_its_day(lab, day, hours):
    hourly = producer("hourly", timezone=NEW_YORK)
    *early, last = Grid("hourly", NEW_YORK).covering(Grid("daily", NEW_YORK).interval(day))
    lab.client.graphs.publish(hourly)
    lab.client.graphs.publish(consumer(timezone=NEW_YORK))
    lab.daemon()
    assert lab.client.why("down", day).reasons[-1].count("has no run") == hours
    lab.client.requests.start("up", early)
    lab.advance(20)
    assert lab.runs("down") == {}
    lab.client.requests.start("up", [last])
    lab.advance(20)
    assert lab.runs("down") == {day: "complete"}
    assert read(lab) == [*early, last]
    assert len(set(read(lab))) == hours


def test_hourly_consumers_all_start_from_one_day_and_read_a_single_value(lab):
    lab.client.graphs.publish(consumer("hourly"))
    lab.daemon()
    lab.run(producer(), "20260915")
    lab.advance(20)
    assert len(lab.runs("down")) == 24
    assert read(lab) == "20260915"


def test_a_consumer_starts_exactly_once_with_two_daemons_and_after_a_rerun(lab):
    lab.run(producer(), "20260914")
    lab.client.graphs.publish(consumer())
    lab.run(producer(), "20260915")
    lab.daemon()
    lab.daemon()
    lab.run(producer(), "20260915", rerun="all")
    lab.advance(20)
    assert lab.take_started().count("report") == 1
    assert lab.runs("down") == {"20260915": "complete"}
    assert lab.store.scan("arrival/") == []
    assert "backfill" in lab.client.why("down", "20260914").reasons[-1]


def test_a_failed_input_or_check_keeps_the_consumer_waiting(lab):
    graph = producer("daily", {"name": "test", "checks": "raw"})
    lab.outcomes["test"] = [broken()]
    lab.run(graph, "20260915")
    engine = lab.begin(consumer(), "20260915")
    lab.advance(30)
    assert "20260915 has a check `test` that is failed" in lab.node("down", "20260915", "report").reason.text
    lab.run(graph, "20260915")
    lab.finish(engine, within=3)


def test_a_skipped_input_is_there_and_reads_null(lab):
    lab.outcomes["raw"] = Skipped("no data")
    lab.run(producer(), "20260915")
    assert lab.run(consumer(), "20260915") == {"report": "succeeded"}
    assert read(lab) is None


def test_a_rolling_window_leaves_out_what_is_before_the_start(lab):
    lab.client.graphs.publish(consumer(entry={"asset": "up.raw", "from": -2, "to": 0}))
    lab.daemon()
    for day in "20260910", "20260911", "20260913", "20260912":
        lab.run(producer(start="20260910"), day)
        lab.advance(5)
        if day == "20260911":
            assert read(lab) == ["20260910", "20260911"]
    assert list(lab.runs("down")) == ["20260910", "20260911", "20260912", "20260913"]


def test_an_unpartitioned_input_is_its_latest_run(lab):
    for key in "zebra", "apple":
        lab.run(producer("none"), key)
    lab.run(consumer(), "20260915")
    assert read(lab) == "apple"


def test_an_unpartitioned_consumer_runs_for_each_arrival(lab):
    lab.client.graphs.publish(consumer("none"))
    lab.daemon()
    for day in "20260914", "20260915":
        lab.run(producer(), day)
        lab.advance(5)
    assert len(lab.runs("down")) == 2
    assert read(lab) == "20260915"


def test_runs_that_only_wait_do_not_count_as_active(lab):
    lab.client.graphs.publish(producer())
    lab.client.graphs.publish(consumer(max_active_runs=1, schedule="0 0 1 1 *"))
    lab.daemon()
    lab.client.requests.start("down", ["20260910", "20260911", "20260912"])
    lab.client.requests.start("up", ["20260911", "20260912"])
    lab.advance(2.1)
    assert len(lab.running()) <= 1
    lab.advance(10)
    assert lab.runs("down") == {"20260910": "active", "20260911": "complete", "20260912": "complete"}


def test_publishing_a_cycle_across_graphs_is_refused(lab):
    lab.client.graphs.publish(define("a", asset("x", "c.x"), partition="daily"))
    lab.client.graphs.publish(define("b", asset("x", "a.x"), partition="daily"))
    with pytest.raises(Refused, match="c -> b -> a -> c"):
        lab.client.graphs.publish(define("c", asset("x", "b.x"), partition="daily"))
    lab.client.graphs.publish(
        define("c", asset("x", {"asset": "b.x", "from": -1, "to": -1}), partition="daily")
    )
