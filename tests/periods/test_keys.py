import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from support.zones import utc
from swale.errors import UserError
from swale.periods.keys import check_key_syntax, from_sort_key, sort_key, time_key


@pytest.mark.parametrize(
    "text",
    [
        *["none", "banana", "20269999", "a" * 16, "20261101T0115b", "20260916T020000"],
        *["2026-09", "2026-W38", "2026-09-15", "2026-09-15 02:15", "2026-11-01T01:00:00-05:00"],
        "20240101T000000u000001_20240102T000000",
    ],
)
def test_what_some_graph_could_take_passes_the_syntax_check(text):
    assert check_key_syntax(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *["", "a" * 17, "a-b", "a/b", "..", "a b", "né", "none\n", "2026-9-15"],
        "20240102T000000_20240101T000000",
        "20240101T000000u000000_20240102T000000",
        "20241301T000000_20241302T000000",
    ],
)
def test_what_no_graph_could_take_is_refused(text):
    with pytest.raises(UserError, match=r"is not a partition key: `\[A-Za-z0-9_\]` of one to 16 bytes"):
        check_key_syntax(text)


def test_a_time_key_is_the_utc_time():
    assert time_key(utc("2026-09-16T04:00:00+02:00")) == "20260916T020000"


def test_the_second_pass_of_an_hour_sorts_after_all_of_the_first():
    keys = [f"20261101T{time}" for time in ("0045", "0100", "0145", "0100b", "0145b", "0200")]
    assert sorted(keys, key=sort_key) == keys


@given(st.from_regex(r"[A-Za-z0-9_]{1,16}|[0-9]{8}T[0-9b]{4,6}", fullmatch=True))
@example("20261101T0115b")
@example("20261101T01b15")
def test_a_sort_key_leads_back_to_its_key(key):
    assert from_sort_key(sort_key(key)) == key
    assert "/" not in sort_key(key)
