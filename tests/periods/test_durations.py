import threading
from datetime import UTC, datetime, timedelta

import pytest

from swale.errors import UserError
from swale.periods.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30s", 30),
        ("5m", 300),
        ("6h", 21_600),
        ("7d", 604_800),
        ("2w", 1_209_600),
        ("250ms", 0.25),
        ("1h30m", 5400),
        ("1m5ms", 60.005),
        ("1w1d1h1m1s1ms", 694_861.001),
        ("0s", 0),
        ("007m", 420),
    ],
)
def test_a_duration_is_read_as_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text",
    [
        *["", "7", "d", "7 d", "-7d", "+7d", "1.5h", "7dd", "7D", "1m1m", "30m1h", "5us", "7d\n"],
        "\N{ARABIC-INDIC DIGIT SEVEN}d",
        "9" * 20 + "d",
        pytest.param("9" * 100_000 + "s", id="endless"),
    ],
)
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(UserError) as refusal:
        parse_duration(text)
    assert str(refusal.value) == f"`{text}` is not a duration such as `30s`, `5m`, `6h` or `7d`"


def test_a_huge_duration_still_fits_dates_and_timers():
    seconds = parse_duration("99999999999d")
    now = datetime(2026, 1, 1, tzinfo=UTC)
    assert [(now + timedelta(seconds=sign * seconds)).year for sign in (-1, 1)] == [1926, 2125]
    assert seconds < threading.TIMEOUT_MAX


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0s"),
        (0.25, "250ms"),
        (0.9996, "1s"),
        (1.234, "1.2s"),
        (30, "30s"),
        (59.97, "1m"),
        (90, "1m30s"),
        (3601, "1h"),
        (5400, "1h30m"),
        (8 * 86_400 + 7260, "8d2h"),
        (-90, "-1m30s"),
    ],
)
def test_a_duration_is_shown_in_at_most_two_units(seconds, text):
    assert format_duration(seconds) == text
