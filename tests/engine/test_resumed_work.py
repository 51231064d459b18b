"""Work that was cut off or kept waiting, and has changed by the time that it goes on."""

import pytest

from support.lab import asset, broken, define, ok, task
from swale import BackfillOptions
from swale.operators.job import NotYet


def chain(command="true"):
    return define("g", asset("a", params={"command": command}), asset("b", "a"))


def mapped():
    return define("g", asset("list"), asset("work", "list", each="{{ upstream.list }}"))


def keys_of(lab, node):
    return [job.key for job in lab.started if job.node.name == node]


def past_attempts(lab):
    return [attempt.state for attempt in lab.client.connection.ledger.history("g/none", "work.00000")]


def test_an_attempt_on_the_old_input_is_a_new_instance_although_the_engine_died_while_stopping_it(lab):
    engine = lab.begin(chain())
    lab.advance(1.5)
    lab.client.requests.rerun("g", "none", "a")
    lab.turn(engine)
    lab.kill(engine)
    lab.run(chain())
    assert [(job.run_id, job.attempt) for job in lab.started if job.node.name == "b"] == [
        ("g-none-b-r0", 1),
        ("g-none-b-r1", 1),
    ]


@pytest.mark.parametrize(
    ("asked", "keys"), [({}, 1), ({"rerun": "stale"}, 2), ({"rerun": "all", "select": ("a",)}, 2)]
)
def test_an_interrupted_node_keeps_its_idempotency_key_unless_its_input_was_made_again(lab, asked, keys):
    engine = lab.begin(chain())
    lab.advance(1.5)
    lab.kill(engine)
    lab.run(chain("edited"), **asked)
    lab.run(chain("edited"))
    assert (len(keys_of(lab, "b")), len(set(keys_of(lab, "b")))) == (2, keys)


def test_a_node_that_was_kept_waiting_starts_on_the_current_result_of_another_run(lab):
    producer = define("up", asset("raw"), partition="daily")
    consumer = define(
        "down", asset("report", "up.raw", windows=[{"start": "01:00", "end": "02:00"}]), partition="daily"
    )
    lab.outcomes["raw"] = [ok("old"), ok("new")]
    lab.run(producer, "20260915")
    engine = lab.begin(consumer, "20260915")
    lab.advance(5)
    lab.run(producer, "20260915", rerun="all")
    lab.finish(engine)
    assert lab.started[-1].inputs == {"up.raw": b'"new"'}


def test_a_member_that_was_cut_off_is_on_record_as_interrupted_when_all_is_run_again(lab):
    lab.outcomes["list"] = ok([1])
    engine = lab.begin(mapped())
    lab.advance(1.5)
    lab.kill(engine)
    lab.run(mapped(), rerun="all")
    assert past_attempts(lab) == ["interrupted"]


def test_a_member_that_was_polling_is_on_record_as_cancelled_when_its_node_is_run_again(lab):
    lab.outcomes.update(list=ok([1]), work=[NotYet(60, "not yet")])
    engine = lab.begin(mapped())
    lab.advance(5)
    lab.client.requests.rerun("g", "none", "list")
    lab.finish(engine)
    assert past_attempts(lab) == ["cancelled"]


def test_rerun_all_runs_a_node_that_an_interrupted_stale_rerun_would_have_kept(lab):
    lab.outcomes["a"] = ok(version="same")
    lab.run(chain())
    engine = lab.begin(chain("edited"), rerun="stale")
    lab.advance(0.5)
    lab.kill(engine)
    lab.take_started()
    lab.run(chain("edited"), rerun="all")
    assert lab.take_started() == ["a", "b"]


def test_a_handler_that_was_not_selected_runs_again_in_the_next_unrestricted_run(lab):
    graph = define("g", asset("a"), asset("b", "a"), task("clean", "b", trigger_rule="all_done"))
    lab.outcomes["a"] = [broken()]
    lab.run(graph)
    assert set(lab.run(graph, select=("+b",)).values()) == {"succeeded"}
    lab.take_started()
    lab.run(graph)
    assert lab.take_started() == ["clean"]


def test_a_run_that_is_tried_again_no_longer_shows_its_old_failure(lab):
    lab.outcomes["a"] = [broken()]
    lab.run(chain())
    lab.begin(chain())
    lab.advance(0)
    assert (lab.detail("g").state, lab.detail("g").error) == ("active", None)


@pytest.mark.parametrize("mode", [None, "failed", "stale"])
def test_a_detached_backfill_finishes_what_it_had_taken_up_when_its_daemon_is_replaced(lab, mode):
    days = ["20240101", "20240102"]
    graph = define("g", asset("a"), partition="daily")
    for day in days:
        lab.run(graph, day)
    graph = define("g", asset("a", params={"command": "edited"}), partition="daily")
    lab.outcomes["a"] = [broken()] * 3
    for day in days:
        lab.run(graph, day, rerun="all")
    options = BackfillOptions(max_parallel=1, rerun=mode, on_failure="continue")
    name = lab.client.backfills.detach(lab.client.backfills.plan(graph, "2024-01-01", "2024-01-02", options))
    daemon = lab.daemon()
    lab.advance(1.5)
    lab.kill(daemon)
    lab.daemon()
    lab.advance(10)
    assert lab.runs("g") == dict.fromkeys(days, "complete")
    assert lab.client.backfills.get(name).backfill.state == "complete"


def test_rerun_all_holds_for_a_node_that_was_waiting_although_its_engine_dies(lab):
    lab.outcomes["a"] = ok(version="same")
    lab.run(chain())
    for mode in "stale", "all":
        engine = lab.begin(chain("edited"), rerun=mode)
        lab.advance(0.5)
        lab.kill(engine)
    lab.take_started()
    lab.run(chain("edited"))
    assert lab.take_started() == ["a", "b"]
