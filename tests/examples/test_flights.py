import json

import pytest

import swale
from support.flights import Flights, needs_dbt

STEPS = "extract", "clean", "check", "aggregate", "publish", "report"


@pytest.fixture
def flights(tmp_path):
    return Flights(tmp_path)


def output(flights, *names):
    return json.loads(flights.swale("output", *names))


def test_new_years_day_has_842_flights_wherever_the_command_is_typed(flights):
    flights.swale("run", "flights/daily.toml", "--partition", "20130101")

    assert output(flights, "flights", "20130101", "report")["flights"] == 842
    assert flights.total("published") == (1, 842)
    assert sorted(path.name for path in flights.folder.iterdir()) == ["flights", "store"]


def test_a_failed_check_keeps_the_day_from_being_published(flights):
    flights.edit("sql/clean.sql", "    origin,", "    replace(origin, 'EWR', 'BOS') as origin,")

    said = flights.swale("run", "flights/daily.toml", "--partition", "20130101", status=1)

    assert "305 not from New York" in said
    assert flights.attempts("flights") == {"extract": 1, "clean": 1}
    assert not (flights.out / "published").exists()


@needs_dbt
def test_january_survives_a_kill_and_is_then_rolled_up_once_unasked(flights):
    flights.swale("publish", "flights/monthly.toml")
    backfill = flights.backfill_killed("2013-01-01", "2013-01-31", at="20130116")
    assert not (flights.out / "carriers/20130116.parquet").exists()
    assert 10 < flights.total("published")[0] < 31

    flights.swale("backfill", "--continue", backfill)
    assert flights.total("published") == (31, 27_004)
    assert flights.attempts("flights") == dict.fromkeys(STEPS, 31)
    assert flights.attempts("flights", "interrupted")["aggregate"] >= 1

    (run,) = flights.roll_up(months=1)
    assert (run.partition, run.origin, run.state) == ("201301", "inputs", "complete")
    assert flights.attempts("flights_monthly") == {"roll_up": 1, "report": 1}
    assert output(flights, "flights_monthly", "201301", "report")["flights"] == 27_004
    assert list((flights.out / ".staging").iterdir()) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "again"),
    [
        ("sql/aggregate.sql", ">= 15", ">= 30", {"aggregate", "publish", "report"}),
        ("steps/aggregate.py", "str(clean.path)", "clean.path.as_posix()", {"aggregate"}),
    ],
    ids=["other rows", "the same rows"],
)
def test_an_edit_to_the_aggregate_step_reruns_nothing_before_it(flights, file, old, new, again):
    days = flights.backfill("2013-01-01", "2013-01-03")
    flights.swale(*days)
    late = flights.total("published", "late")
    flights.edit(file, old, new)

    flights.swale(*days, "--rerun", "stale")

    assert flights.attempts("flights") == {step: 6 if step in again else 3 for step in STEPS}
    assert (flights.total("published", "late") < late) == ("publish" in again)


@pytest.mark.parametrize(
    ("day", "skipped", "sentence"),
    [
        ("20130101", "cancellations", "842 flights; the longest waits were at EWR, 17 minutes."),
        ("20130208", "delays", "472 of 930 flights were cancelled, 177 of them at EWR."),
    ],
)
def test_the_bulletin_takes_one_branch_and_joins(flights, day, skipped, sentence):
    flights.swale("run", "flights/bulletin.py", "--partition", day)

    with swale.Client(flights.store) as client:
        nodes = client.runs.get("bulletin", day).nodes
    assert [node.name for node in nodes if node.state == "skipped"] == [skipped]
    assert output(flights, "bulletin", day, "bulletin") == sentence
