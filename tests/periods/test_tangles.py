"""Time order at the changes of the clocks that sort keys cannot follow."""

from hypothesis import given
from hypothesis import strategies as st

from support.zones import WIDE_REPEATS, near_a_change
from swale.periods.keys import sort_key
from swale.periods.partitions import Grid
from swale.periods.tangles import in_time_order, sort_bounds, tangle, time_rank

KINDS = st.sampled_from(["hourly", "daily", "7m", "15m", "90m", "6h"])
PLACES = near_a_change() | near_a_change(WIDE_REPEATS)


def around(kind, place):
    grid = Grid(kind, place[0])
    return grid, list(grid.covering(grid.span(grid.at(place[1]), -20, 20)))


@given(KINDS, PLACES, st.booleans(), st.sampled_from([1, 3]))
def test_keys_in_stored_order_are_put_in_the_order_of_time(kind, place, reverse, step):
    grid, keys = around(kind, place)
    keys = keys[:: -step if reverse else step]
    stored = sorted(keys, key=sort_key, reverse=reverse)
    assert list(in_time_order(grid, stored, str, reverse=reverse)) == keys
    assert sorted(stored, key=lambda key: time_rank(grid, key), reverse=reverse) == keys


@given(KINDS, PLACES, st.integers(0, 20), st.integers(20, 40))
def test_the_bounds_of_a_range_hold_all_its_sort_keys(kind, place, first, last):
    grid, keys = around(kind, place)
    low, high = sort_bounds(grid, keys[first], keys[last])
    assert all(low <= sort_key(key) <= high for key in keys[first : last + 1])


def test_the_same_key_is_tangled_in_one_zone_and_not_in_another():
    assert "20251026T02" in tangle(Grid("hourly", "Antarctica/Troll"), "20251026T01b")
    assert not tangle(Grid("hourly", "Europe/London"), "20251026T01b")
    assert not tangle(Grid("hourly", "Antarctica/Troll"), "TEXT")
