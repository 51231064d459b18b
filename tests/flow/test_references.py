import re
from datetime import date

import pytest

from swale.flow.references import BadSyntax, Unresolved, as_text, parse_reference, resolve, upstream_of

EXTRACT = {"rows": 3, "key": "a/b", "list": [{"x": True}], "none": None, "0": "zero", "a b": 1}
SCOPE = {
    "partition": "20260915",
    "run": {"id": "g-20260915-load-r0", "attempt": 2},
    "upstream": {"extract": EXTRACT, "sales": {"orders": "node"}, "sales.orders": [{"n": 7}], "idle": None},
    "env": {"TOKEN": "t0k", "EMPTY": ""},
    "params": {"region": "eu", "limits": {"rows": 10}},
    "item": {"id": 4},
    "interval": {"date": "2026-09-15"},
}


def value_of(text, scope=SCOPE):
    return resolve(parse_reference(text), scope)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" partition\n", "20260915"),
        ("run.attempt", 2),
        ("interval.date", "2026-09-15"),
        ("env.TOKEN", "t0k"),
        ("env.EMPTY", ""),
        ("params.limits.rows", 10),
        ("item", {"id": 4}),
        ("item.id", 4),
        ("upstream.extract", EXTRACT),
        ("upstream.extract.list.0.x", True),
        ("upstream.extract.none", None),
        ("upstream.extract.0", "zero"),
        ("upstream.extract.a b", 1),
        ("upstream.sales.orders.0.n", 7),
    ],
)
def test_a_reference_reads_its_value(text, value):
    assert value_of(text) == value


@pytest.mark.parametrize(
    "text",
    [
        *["", "date", "upstream", "upstream.", "upstream.a..b", "run", "run.node", "run.id.x", "env."],
        *["env.1A", "env.A.B", "env.A-B", "env.É", "partition.x", "params", "item.", "interval"],
    ],
)
def test_other_text_is_not_a_reference(text):
    with pytest.raises(BadSyntax, match=f"^`{re.escape(text)}` is not a template reference"):
        parse_reference(text)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("partiton", "partition"),
        ("upstreams.a.b", "upstream.a.b"),
        ("run.atempt", "run.attempt"),
        ("date", "interval.date"),
    ],
)
def test_a_near_miss_gets_a_suggestion(text, meant):
    with pytest.raises(BadSyntax, match=re.escape(f"did you mean `{meant}`?")):
        parse_reference(text)


@pytest.mark.parametrize(
    "path",
    ["rows.deeper", "key.0", "list.1", "list.-1", "list.x", "list.\u0660", "none.x", "list." + "9" * 5000],
)
def test_an_absent_path_is_named_whole(path):
    with pytest.raises(Unresolved) as raised:
        value_of(f"upstream.extract.{path}")
    assert str(raised.value) == f"path `{path}` is absent from the output of upstream `extract`"


@pytest.mark.parametrize(
    ("text", "scope", "message"),
    [
        ("upstream.other.rows", SCOPE, "no output is recorded for upstream `other`"),
        ("upstream.sales.orders.1", SCOPE, "path `1` is absent from the output of upstream `sales.orders`"),
        ("env.OTHER", SCOPE, "environment variable `OTHER` is not set"),
        ("params.regoin", SCOPE, "no parameter `regoin`; did you mean `region`?"),
        ("params.limits.x", SCOPE, "path `x` is absent from parameter `limits`"),
        ("item.name", SCOPE, "path `name` is absent from the item"),
        ("run.scheduled_for", SCOPE, "no schedule started this run"),
        ("interval.start", {}, "this run has no interval"),
        ("item", {}, "a node with `each`"),
    ],
)
def test_an_absent_value_names_its_cause(text, scope, message):
    with pytest.raises(Unresolved, match=re.escape(message)):
        value_of(text, scope)


def test_every_path_of_a_skipped_input_is_null():
    assert value_of("upstream.idle.rows.0") is None
    assert value_of("upstream.idle.rows", {**SCOPE, "skipped": {"idle"}}) is None


def test_an_upstream_that_ran_and_gave_nothing_has_no_paths():
    scope = {**SCOPE, "skipped": ()}
    assert value_of("upstream.idle", scope) is None
    with pytest.raises(Unresolved, match="path `rows` is absent"):
        value_of("upstream.idle.rows", scope)


def test_a_lazy_mapping_gives_its_own_reason():
    class Outputs(dict):
        def __getitem__(self, name):
            raise Unresolved("it was too long to keep")

    with pytest.raises(Unresolved, match="too long to keep"):
        value_of("upstream.a", {"upstream": Outputs(a=None)})


@pytest.mark.parametrize(
    ("text", "known", "name"),
    [
        ("upstream.a.b.c", {"a"}, "a"),
        ("upstream.a.b.c", {"a", "a.b"}, "a.b"),
        ("upstream.a", {"a.b"}, None),
        ("params.a", {"a"}, None),
    ],
)
def test_the_upstream_that_a_reference_reads(text, known, name):
    assert upstream_of(parse_reference(text), known) == name


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('a"é', 'a"é'),
        (True, "true"),
        (None, "null"),
        (1.5, "1.5"),
        ({"b": ["é"], "a": {"d": 1, "c": 2}}, '{"a":{"c":2,"d":1},"b":["é"]}'),
        (date(2026, 9, 15), "2026-09-15"),
    ],
)
def test_a_string_is_itself_and_the_rest_is_compact_sorted_json(value, text):
    assert as_text(value) == text
