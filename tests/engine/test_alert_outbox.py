"""Which engine sends an alert, and that none is lost to a URL that fails or an engine that dies."""

import random
import re

import pytest

from support.alerts import (
    BOTH,
    CHAT,
    DAY,
    HOUR,
    MINUTE,
    NOTIFY,
    PAGER,
    down,
    publish,
    run,
    set_up,
    stored,
    titles,
)
from support.lab import Lab, asset, at, broken, define, ok
from swale import StoreError
from swale.engine.alerts import outbox
from swale.store import keys


@pytest.fixture(autouse=True)
def _set_up(lab):
    set_up(lab)


def test_a_failing_url_is_retried_with_backoff_in_order_and_causes_no_duplicate_at_a_good_one(lab, caplog):
    publish(lab, notify=BOTH)
    lab.down[PAGER] = f"cannot reach {PAGER} at /hunter2-pager"
    lab.daemon()
    run(lab, "p0", broken())
    run(lab, "p1", ok())
    lab.advance(5 * MINUTE)
    down(lab, 0)
    assert re.findall(r"tried again in (\w+)", caplog.text) == ["10s", "20s", "40s", "1m20s", "2m40s"]
    assert "json://*** (notify.1, env.PAGER)" in caplog.text
    assert "hunter2" not in caplog.text + repr(list(lab.store.dump()))
    lab.down.clear()
    lab.advance(3 * MINUTE)
    assert titles(lab, CHAT) == titles(lab, PAGER) == ["g/p0 failed", "g has recovered"]
    assert stored(lab, keys.OUTBOX) == []


def test_a_letter_that_fails_for_a_day_is_abandoned_and_logged(lab, caplog):
    publish(lab)
    lab.down[CHAT] = "refused"
    lab.daemon()
    run(lab, "p", broken())
    lab.advance(DAY - MINUTE)
    assert "abandoned" not in caplog.text
    lab.advance(outbox.LONGEST_PAUSE + MINUTE)
    assert caplog.text.count('the alert "g/p failed" to json://*** (notify.0, env.CHAT) is abandoned') == 1
    assert stored(lab) == []


def test_a_letter_is_one_daemons_to_send_until_that_one_dies(lab):
    publish(lab)
    daemons = [lab.daemon(retention=None), lab.daemon(retention=None)]
    lab.set_aside = []
    run(lab, "p", broken())
    lab.advance(3 * HOUR)
    [sending] = lab.set_aside
    lab.set_aside = None
    lab.kill(next(each for each in daemons if each.world is sending.func.__self__.world))
    lab.advance(HOUR)
    assert titles(lab) == ["g/p failed"]


@pytest.mark.parametrize("landed", [False, True])
def test_a_crash_at_any_commit_loses_no_alert(tmp_path, landed):
    for crash_at in range(1, 100):
        with Lab(tmp_path / str(crash_at)) as lab:
            lab.period, lab.environ["CHAT"], lab.outcomes["a"] = HOUR, CHAT, broken()
            publish(lab)
            daemon = lab.daemon(retention=None)
            lab.client.requests.start("g", ["p"])
            commit, left = lab.store.commit, [crash_at]

            def crashing(batch, *, wait=True, commit=commit, left=left):
                left[0] -= 1
                if left[0] or landed:
                    commit(batch, wait=wait)
                if not left[0]:
                    raise StoreError("crash")

            lab.store.commit = crashing
            try:
                lab.advance(MINUTE)
                break
            except StoreError:
                lab.kill(daemon)
            sent = len(lab.alerts)
            lab.daemon(retention=None)
            lab.advance(2 * HOUR)
            assert titles(lab) == ["g/p failed"] * (2 if sent and not landed else 1)
            assert stored(lab) == []
    assert crash_at > 5


def test_three_daemons_that_decide_at_the_same_moments_tell_each_thing_once(lab):
    names = [f"g{number}" for number in range(5)]
    for name in names:
        publish(lab, name=name, schedule="0 * * * *", deadline="1m")
    lab.outcomes["a"] = broken()
    daemons = [lab.daemon(retention=None) for _ in range(3)]
    pick = random.Random(1)

    def together(_):
        turns = [(engine, engine.plan()) for engine in daemons]
        for engine, turn in pick.sample(turns, 3):
            engine.commit(turn)
            engine.act(turn)
            for chore in engine._chores:
                chore.due = (
                    0 if type(chore).__name__ in ("Alerts", "Outbox") and turn.contested else chore.due
                )

    lab.turn = together
    lab.advance(40 * MINUTE)
    ends = "failed", "missed its deadline"
    assert sorted(titles(lab)) == [f"{name}/20260916T010000 {end}" for name in names for end in ends]


def test_a_clock_that_is_set_back_holds_no_alert_for_long(lab):
    publish(lab)
    lab.down[CHAT] = "refused"
    lab.daemon()
    run(lab, "p0", broken())
    lab.down.clear()
    lab.clock.set(at("2026-01-01T00:00:00"))
    run(lab, "p1", broken())
    lab.advance(MINUTE)
    assert sorted(titles(lab)) == ["g/p0 failed", "g/p1 failed"]


def test_a_foreground_run_delivers_its_own_alerts_and_no_other_graphs(lab):
    lab.outcomes["a"], lab.down[CHAT] = broken(), "refused"
    began = lab.clock.now()
    lab.run(define("other", asset("a"), notify=NOTIFY))
    assert lab.clock.now() - began < 2
    lab.down.clear()
    lab.advance(MINUTE)
    graph = define("g", asset("a"), notify=NOTIFY)
    lab.run(graph)
    lab.outcomes.clear()
    lab.run(graph)
    assert titles(lab) == ["g/none failed", "g has recovered"]
    lab.daemon()
    assert titles(lab)[2:] == ["other/none failed"]


def test_a_foreground_run_sends_its_graphs_earlier_letters_first(lab):
    graph = define("g", asset("a"), notify=NOTIFY)
    lab.outcomes["a"], lab.down[CHAT] = [broken()], "refused"
    lab.run(graph)
    lab.down.clear()
    lab.run(graph)
    assert titles(lab) == ["g/none failed", "g has recovered"]


def test_a_daemon_leaves_a_live_commands_alert_to_it_as_it_may_lack_the_variable(lab):
    daemon = lab.daemon()
    daemon.world.environ = {}
    lab.outcomes["a"] = broken()
    turn = lab.turn

    def with_the_daemon_first(engine):
        turn(engine)
        for _ in range(4):
            for chore in daemon._chores:
                chore.due = 0
            turn(daemon)

    lab.turn = with_the_daemon_first
    lab.run(define("g", asset("a"), notify=NOTIFY))
    assert titles(lab) == ["g/none failed"]
