import pytest

from swale.web.pacing import SHARE, Budget


def serve(costs, busy):
    """The time that requests of those processor costs take, one after another, and the time they wait."""
    budget, now, used = Budget(0.0, 0.0), 0.0, 0.0
    for cost in costs:
        now += budget.wait(now, used, busy) + cost
        used += cost
    return now, now - used


def test_a_client_that_never_pauses_gets_only_its_share_beside_a_busy_engine():
    took, _ = serve([0.03] * 1000, busy=True)
    assert 30 / took == pytest.approx(SHARE, rel=0.02)


def test_a_few_clicks_do_not_wait():
    assert serve([0.03] * 5, busy=True)[1] == 0


def test_nothing_waits_beside_an_engine_at_rest():
    assert serve([0.03] * 1000, busy=False)[1] == 0


def test_a_quiet_hour_earns_no_more_than_the_burst():
    budget = Budget(0.0, 0.0)
    assert budget.wait(3600.0, 0.0, busy=True) == 0
    assert budget.wait(3601.0, 1.0, busy=True) > 5


def test_a_client_that_never_paused_has_no_burst_left_when_the_engine_gets_busy():
    budget = Budget(0.0, 0.0)
    assert budget.wait(10.0, 10.0, busy=False) == 0
    assert 0 < budget.wait(10.01, 10.01, busy=True) < 1
