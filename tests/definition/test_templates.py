import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swale import limits
from swale.definition.templates import parse_template, render_items, render_text, render_value, strings
from swale.flow.references import BadSyntax, Unresolved

SCOPE = {
    "partition": "20260915",
    "run": {"id": "g-20260915-n-r0"},
    "upstream": {"extract": {"rows": 3, "key": "a/b", "list": [{"x": True}]}},
    "params": {"braces": "{{ partition }}", "a|b": 1, "csv": "1, 2"},
}


@pytest.mark.parametrize(
    ("text", "rendered"),
    [
        ("plain }} { text", "plain }} { text"),
        ("n={{ upstream.extract.rows }} {{ upstream.extract.key }}", "n=3 a/b"),
        ("{{ upstream.extract }}", '{"key":"a/b","list":[{"x":true}],"rows":3}'),
        ("{{run.id}}{{\n partition\t}}}", "g-20260915-n-r020260915}"),
        ("{{ params.braces }}", "{{ partition }}"),
        ("{{ partition | raw }} {{partition|raw}} {{ params.a|b }}", "20260915 20260915 1"),
        ('{{ "{{" }} ref("a") }} {{ partition }}', '{{ ref("a") }} 20260915'),
        ("""{{'{{'}}{{ "}}" }} {{ "{{ ref('a') }}" }}""", "{{}} {{ ref('a') }}"),
    ],
)
def test_text_renders(text, rendered):
    assert render_text(text, SCOPE) == rendered


def test_the_references_are_listed_in_order_and_literals_are_none():
    template = parse_template('{{ item | raw }} {{ "{{" }} {{ env.A }}')
    assert [reference.text for reference in template.references] == ["item", "env.A"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ab{{ partition", "`{{` at byte 2 is not closed"),
        ("é{{ item }}{{", "`{{` at byte 12 is not closed"),
        ("{{}}", "`` is not a template reference"),
        ("{{{ partition }}}", "`{ partition` is not a template reference"),
        ("{{ ref('a') }}", 'use `{{ "{{" }}`'),
        ("{{ upstream.a.b | upper }}", "the only filter is `| raw`"),
        ("{{ partition | upper }}", "the only filter is `| raw`"),
    ],
)
def test_a_malformed_template_is_refused(text, message):
    with pytest.raises(BadSyntax, match=re.escape(message)):
        parse_template(text)


@given(st.text("{}\"' a|"))
def test_any_text_can_be_written_by_escaping_its_braces(text):
    assert render_text(text.replace("{", '{{ "{" }}'), {}) == text


def test_every_string_value_renders_and_no_key_does():
    params = {"{{ item }}": [1, {"a": "{{ upstream.extract.rows }}"}], "b": None}
    assert render_value(params, SCOPE) == {"{{ item }}": [1, {"a": "3"}], "b": None}
    assert params["{{ item }}"][1]["a"] == "{{ upstream.extract.rows }}"


def test_strings_come_with_their_paths_in_key_order():
    params = {"nested": {"list": ["a", 1, "b"], "broken": "c"}, "argv": ["d"], "n": 1}
    assert list(strings(params)) == [
        (("argv", 0), "d"),
        (("nested", "broken"), "c"),
        (("nested", "list", 0), "a"),
        (("nested", "list", 2), "b"),
    ]


def test_parameters_that_contain_themselves_are_refused():
    params = {}
    params["self"] = params
    with pytest.raises(BadSyntax, match="limit of 100"):
        list(strings(params))
    with pytest.raises(Unresolved, match="limit of 100"):
        render_value(params, {})


def test_rendering_stops_at_the_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "INPUT_BYTES", limits.MIB)
    with pytest.raises(Unresolved, match="limit of 1 MiB"):
        render_text("{{ item }}" * 3, {"item": "a" * (limits.MIB // 2)})


@pytest.mark.parametrize(
    ("each", "items"),
    [
        ('["eu", "us"]', ["eu", "us"]),
        ("[]", []),
        (" {{ upstream.extract.list }}\n", [{"x": True}]),
        ('[{{ upstream.extract.rows }}, "p{{ partition }}", {{ params.csv }}]', [3, "p20260915", "1, 2"]),
        ("[{{ params.csv | raw }}]", [1, 2]),
    ],
)
def test_each_gives_its_items(each, items):
    assert render_items(each, SCOPE) == items


def test_each_reads_an_array_out_of_text():
    assert render_items("{{ env.REGIONS }}", {"env": {"REGIONS": '["eu"]'}}) == ["eu"]


@given(st.text())
def test_a_value_in_an_array_stays_one_item(text):
    assert render_items('["{{ params.v }}", {{ params.v }}]', {"params": {"v": text}}) == [text, text]


@pytest.mark.parametrize(
    ("each", "message"),
    [
        ("{{ upstream.extract.rows }}", "`each` does not render to a JSON array: the value is a number"),
        ("{{ upstream.extract }}", "the value is an object"),
        ('"a"', "the value is a string"),
        ("{{ upstream.extract.key }}", "`each` does not render to a JSON array: JSON is malformed"),
        ("{{ upstream.other }}", "`each`: no output is recorded for upstream `other`"),
        pytest.param("[" * 101 + "]" * 101, "limit of 100", id="deep"),
        pytest.param("[" * 100_000, "limit of 100", id="very deep"),
    ],
)
def test_each_says_why_it_has_no_items(each, message):
    with pytest.raises(Unresolved, match=re.escape(message)):
        render_items(each, SCOPE)


def test_each_takes_items_up_to_the_limits():
    deepest = "[" * limits.NESTING + "]" * limits.NESTING
    assert render_items(deepest, {}) == json.loads(deepest)
    assert len(render_items("{{ params.v }}", {"params": {"v": [0] * limits.MEMBERS}})) == limits.MEMBERS
    with pytest.raises(Unresolved, match="100,001 items, over the limit of 100,000"):
        render_items("{{ params.v }}", {"params": {"v": [0] * (limits.MEMBERS + 1)}})
