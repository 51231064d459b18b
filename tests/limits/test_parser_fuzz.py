"""Whatever is typed or printed, a parser gives the right value or a clear error.

Templates, shell contexts, conditions and the loader are fuzzed beside their own tests.
"""

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from support.definitions import loaded
from swale.definition.params import bind_params
from swale.errors import UserError
from swale.object_urls import split_url
from swale.operators.job import Failed
from swale.operators.stdout import Stdout
from swale.periods.cron import Cron
from swale.periods.durations import LONGEST, exact_microseconds, format_duration, parse_duration
from swale.periods.keys import check_key_syntax
from swale.periods.partitions import Grid
from swale.periods.ranges import parse_range
from swale.store.opening import locate

ODD = ["", " ", "\n", "\0", "\udcff", "é", "²", "٣", "9" * 30, "9" * 5000]
ZONES = st.sampled_from(["UTC", "Pacific/Apia", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
UNITS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)
GRAPH = loaded(graph='params = { b = false, i = 1, f = 0.5, s = "", l = [], d = {} }')


def soup(words, most=8):
    """Words of a parser's own language in any order, and some that belong to none."""
    word = st.sampled_from(words.split())
    return st.lists(word | word | st.sampled_from(ODD), max_size=most).map("".join)


@st.composite
def slipped(draw, right):
    """Text that is right, or that is but for a slip."""
    text = draw(right)
    at = draw(st.integers(0, len(text)))
    slip = draw(st.sampled_from([*ODD, *"0129-:TZb+.u_W"]))
    return draw(
        st.sampled_from([text, text[:at], text[:at] + slip + text[at:], text[:at] + slip + text[at + 1 :]])
    )


TIMES = st.builds(
    "{}-{}{}".format,
    st.sampled_from(["0001", "1883", "2011", "2026", "9999"]),
    st.sampled_from(["01-01", "03-08", "11-01", "12-30", "12-31", "W01", "W53"]),
    st.sampled_from(["", "T01", "T01b", "T02:30", " 01:30:00.5", "T23:59:59Z", "T00:00+23:59", "T23:45-23"]),
)
TYPED_TIMES = slipped(TIMES | TIMES.map(lambda text: text.replace("-", "").replace(":", "")))


@given(st.dictionaries(st.sampled_from(list(UNITS)), st.integers(0, 5000), min_size=1))
def test_a_duration_is_the_sum_of_its_terms(terms):
    text = "".join(f"{terms[unit]}{unit}" for unit in UNITS if unit in terms)
    milliseconds = sum(UNITS[unit] * amount for unit, amount in terms.items())
    assert parse_duration(text) == min(milliseconds / 1000, LONGEST)
    assert exact_microseconds(text) == milliseconds * 1000


@given(soup("0 1 59 . - w d h m s ms us µs ns e"))
def test_durations(text):
    assert (exact_microseconds(text) or 0) >= 0
    with suppress(UserError):
        seconds = parse_duration(text)
        assert 0 <= seconds <= LONGEST
        assert format_duration(seconds)


@given(st.sampled_from(["none", "15m", "hourly", "daily", "weekly", "monthly", "yearly"]), ZONES, TYPED_TIMES)
def test_keys(kind, zone, text):
    grid = Grid(kind, zone)
    try:
        key = grid.key(text)
    except UserError:
        return
    assert grid.key(key) == check_key_syntax(key) == key
    if kind != "none":
        with suppress(UserError):
            assert grid.at(grid.interval(key).start.timestamp()) == key


@given(TYPED_TIMES, TYPED_TIMES, ZONES)
def test_ranges(start, end, zone):
    with suppress(UserError):
        first, last = parse_range(start, end, zone)
        assert (first.replace(tzinfo=None) - last.replace(tzinfo=None)) < first.utcoffset() - last.utcoffset()


@given(st.integers(0, 5), soup("* * ? 0 1 2 5 7 31 / - , # L W + SUN FRI FEB", 5), ZONES)
def test_cron_fields(index, field, zone):
    fields = ["0", "0", "0", "*", "*", "*"]
    fields[index] = field
    try:
        cron = Cron(" ".join(fields), zone)
    except UserError:
        return
    assert not re.search(r"[0-9]\*|\*[0-9]", field)
    first, second = cron.upcoming(datetime(2026, 3, 7, tzinfo=UTC).timestamp(), 2)
    assert cron.before(second) == first
    assert cron.count(first, second) == 1


@given(
    st.sampled_from(
        ["", "~", "s3://", "GS://", "az://", "abfss://", "file://", "postgresql://", "://", "x://"]
    ),
    soup("a / // . .. : @ ? # & = % %00 %ff %2F [ ] , 5432 localhost password=hunter2 u:hunter2@"),
)
def test_store_locations_and_object_urls(scheme, rest):
    with suppress(UserError):
        split_url(scheme + rest)
    with suppress(UserError):
        kind, address = locate(scheme + rest)
        assert os.path.isabs(address) == (kind == "directory")
        assert "\0" not in address


@given(
    st.sampled_from("bifsld"),
    soup('0 1 - . e 1e999 nan inf _ true null [ ] { } " : , \\ud800 [[[[[[[[[[', 12),
)
def test_param_values(name, text):
    with suppress(UserError):
        value = bind_params(GRAPH, {name: text})[name]
        assert type(value) is type(GRAPH.params[name])
        assert json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) == value


@given(st.lists(JSON, max_size=3))
def test_a_param_that_is_json_comes_back(value):
    assert bind_params(GRAPH, {"l": json.dumps(value)}) == {"l": value}


def output_of(data, step):
    stdout = Stdout()
    for start in range(0, len(data), step):
        stdout.add(data[start : start + step])
    return stdout.output("p")


@given(JSON, st.sampled_from([None, 2]), st.booleans(), st.integers(1, 50))
def test_stdout_that_is_json_is_its_value_however_it_is_split(value, indent, ascii_only, step):
    text = json.dumps(value, indent=indent, ensure_ascii=ascii_only)
    assert output_of(f"\n{text}\r\n".encode(), step) == value


@given(soup('{ } [ ] " "a" : , 1 - 1e999 NaN null \\ \\ud800 \ufeff', 10), st.integers(1, 2000))
def test_any_stdout_is_its_value_its_text_or_a_failure(text, step):
    data = text.encode(errors="surrogateescape")
    output = output_of(data, step)
    if isinstance(output, Failed):
        assert data.lstrip().startswith(b"{")
    elif not data.strip():
        assert output is None
    elif output != data.decode(errors="replace").rstrip("\r\n"):
        assert output == json.loads(data)
