import pytest

from swale.engine.linger import Linger
from swale.engine.turn import Turn
from swale.flow import ManualClock


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def linger(clock):
    return Linger(clock)


@pytest.fixture
def make_turn(clock, linger):
    def make(started, *, sync=0.004, planning=0.0):
        turn = Turn(clock.now(), clock.monotonic(), linger.waited())
        clock.advance(planning + sync)
        linger.committed(sync)
        linger.acted(turn, started)
        return turn

    return make


@pytest.mark.parametrize(("sync", "moment"), [(0.0001, 0.0005), (0.004, 0.002), (3, 0.005)])
@pytest.mark.parametrize("planning", [0, 1])
def test_two_groups_of_quick_attempts_merge_however_slow_the_turns(linger, make_turn, sync, planning, moment):
    first, second = (make_turn(2, sync=sync, planning=planning) for _ in range(2))
    linger.ended(first)
    linger.ended(first)
    linger.ended(second)
    assert linger.seconds() == pytest.approx(moment)
    linger.ended(second)
    assert linger.seconds() == 0


def test_a_straggler_is_given_one_moment_and_no_more(clock, linger, make_turn):
    turn = make_turn(2)
    clock.advance(0.0005)
    linger.ended(turn)
    assert linger.seconds() == pytest.approx(0.0015)
    clock.advance(0.002)
    assert linger.seconds() == 0


def test_the_end_of_a_slow_attempt_is_committed_at_once(clock, linger, make_turn):
    slow = make_turn(1)
    clock.advance(0.003)
    make_turn(1)
    linger.ended(slow)
    assert linger.seconds() == 0


def test_a_chain_does_not_wait_for_an_attempt_that_began_earlier(linger, make_turn):
    make_turn(1)
    linger.ended(make_turn(1))
    assert linger.seconds() == 0
