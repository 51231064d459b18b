"""Two processes decide from the same state, and both try to commit."""

import pytest

from support.lab import asset, broken, define, flaky
from swale import BackfillOptions
from swale.engine.journal import Revoked
from swale.errors import StoreError
from swale.store import keys
from swale.store.interface import Batch


def test_a_request_that_another_engine_answers_between_two_reads_is_not_applied_again(lab, monkeypatch):
    lab.client.graphs.publish(graph := define("g", asset("a")))
    lab.run(graph)
    quick, slow = lab.daemon(), lab.daemon()
    lab.client.requests.rerun("g", "none", "a")
    read = slow.world.ledger.run

    def read_late(path):
        monkeypatch.undo()
        lab.turn(quick)
        while lab.running() or quick.idle_for() <= 0:
            lab.clock.advance(0.25)
            quick.world.executor.deliver()
            lab.turn(quick)
        return read(path)

    monkeypatch.setattr(slow.world.ledger, "run", read_late)
    lab.take_started()
    lab.turn(slow)
    lab.advance(10)
    assert lab.take_started() == ["a"]


def test_a_request_is_not_refused_for_what_a_claim_that_fails_would_have_done(lab):
    graph = define("g", asset("a"))
    lab.outcomes["a"] = [broken()]
    lab.run(graph)
    winner = lab.begin(graph)
    won = winner.plan()
    ticket = lab.client.requests.rerun("g", "none", "a")
    loser = lab.begin(graph)
    lost = loser.plan()
    winner.commit(won)
    loser.commit(lost)
    assert lab.client.requests.answer(ticket.id) is None


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"resources": {"cpu": 1}}], ids=["pool", "resource"])
def test_a_retry_waits_for_a_limit_that_another_engine_took_during_its_backoff(lab, limit):
    graph = define("g", asset("a", retries=1, backoff="10s", **limit), resources={"cpu": 1})
    lab.daemon(pools={"db": 1})
    lab.outcomes["a"] = [flaky()]
    first = lab.begin(graph, "first")
    lab.advance(2)
    lab.kill(first)
    lab.seconds["a"] = 60
    lab.begin(graph, "second")
    lab.advance(2)
    lab.begin(graph, "first")
    lab.advance(30)
    assert [job.run.partition for job in lab.running()] == ["second"]


@pytest.mark.parametrize(("steer", "state"), [("cancel", "cancelled"), ("detach", "queued")])
def test_an_executor_that_was_taken_for_dead_cannot_undo_what_a_user_did_to_its_backfill(lab, steer, state):
    backfills = lab.client.backfills
    prepared = backfills.plan(define("g", asset("a"), partition="daily"), "2024-01-01", "2024-01-02")
    asleep = lab.begin_backfill(prepared)
    lab.advance(0)
    lab.kill(asleep)
    name = prepared.record.id
    if steer == "cancel":
        backfills.cancel(name)
    else:
        backfills.detach(backfills.resume(name, BackfillOptions()))
    lab.clock.advance(1)
    asleep.world.executor.deliver()
    with pytest.raises(Revoked):
        lab.turn(asleep)
    assert backfills.get(name).backfill.state == state


def test_a_late_takeover_does_not_free_a_run_that_has_found_a_new_owner(lab, monkeypatch):
    graph = define("g", asset("a"))
    late, commit = lab.daemon(), lab.store.commit
    asleep = lab.begin(graph)
    first = asleep.plan()

    def lose_the_reply(batch, *, wait):
        commit(batch)
        raise StoreError("the reply was lost")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(lab.store, "commit", lose_the_reply)
        asleep.commit(first)
    lab.kill(asleep)
    late.world.signal()
    takeover = late.plan()
    owner = lab.begin(graph)
    while not lab.running():
        lab.turn(owner)
    asleep.commit(first)
    late.commit(takeover)
    assert lab.client.connection.run("g", "none").owner == owner.world.engine


def test_a_node_does_not_wait_for_ever_on_a_write_whose_claim_was_lost(lab):
    lab.run(producer := define("up", asset("raw"), partition="daily"), "20260915")
    lab.client.graphs.publish(define("down", asset("report", "up.raw"), partition="daily"))
    daemon = lab.daemon()
    lab.client.requests.start("down", ["20260915"])
    lab.turn(daemon)
    ticket = lab.client.requests.rerun("up", "20260915", "raw")
    turn = daemon.plan()
    lab.store.commit(Batch(writes={keys.REQUESTS + ticket.id: None}))
    daemon.commit(turn)
    daemon.act(turn)
    lab.advance(5)
    assert (lab.runs(producer.name), lab.runs("down")) == ({"20260915": "complete"},) * 2


def test_a_letter_that_a_command_posted_behind_another_goes_while_that_command_runs(lab):
    notify = ["json://chat/"]
    lab.client.graphs.publish(graph := define("g", asset("a"), notify=notify, partition="daily"))
    lab.outcomes["a"], lab.set_aside = [broken()], []
    lab.daemon(retention=None)
    lab.client.requests.start("g", ["20240101"])
    lab.advance(5)
    (sending,), lab.set_aside = lab.set_aside, None
    backfill = lab.begin_backfill(lab.client.backfills.plan(graph, "2024-01-01", "2024-12-31"))
    lab.advance(5)
    sending()
    lab.advance(20)
    assert not backfill.done
    assert [message.title for _, message in lab.alerts] == ["g/20240101 failed", "g has recovered"]
