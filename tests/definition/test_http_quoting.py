"""In a template here, `<>` stands for `{{ item }}`. Nothing is sent anywhere."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from swale.definition.http_quoting import render_body, render_header, render_url
from swale.flow.references import Unresolved

texts = st.text(st.sampled_from('"\\/?#&=%+@:. \n') | st.characters(codec="utf-8"))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


def url(template, value):
    scope = {"item": value, "env": {"BASE": "http://api.test/v1", "SEARCH": "http://api.test/?a="}}
    return render_url(template.replace("<>", "{{ item }}"), scope)


def body(template, value, content_type=None):
    return render_body(template.replace("<>", "{{ item }}"), content_type, {"item": value})


@given(texts)
def test_any_text_comes_back_from_its_part_of_a_url(text):
    assume(text not in (".", ".."))
    parts = urlsplit(url("https://u:<>@api.test/a/<>/b?q=<>&r=1#<>", text))
    assert parts.hostname == "api.test"
    assert [unquote(segment) for segment in parts.path.split("/")] == ["", "a", text, "b"]
    assert parse_qsl(parts.query, keep_blank_values=True) == [("q", text), ("r", "1")]
    assert unquote(parts.password) == unquote(parts.fragment) == text


@pytest.mark.parametrize(
    ("template", "value", "rendered"),
    [
        ("<>", "http://api.test/a b?c=%20", "http://api.test/a b?c=%20"),
        ("{{ env.BASE }}/<>", "a/b?é", "http://api.test/v1/a%2Fb%3F%C3%A9"),
        ("{{ env.SEARCH }}<>", "..", "http://api.test/?a=.."),
        ("http://api.test/<>", "../a", "http://api.test/..%2Fa"),
        ("http://api.test/../a/<>.csv", ".", "http://api.test/../a/..csv"),
        ("http://api.test/{{ item | raw }}", "a/../b?c", "http://api.test/a/../b?c"),
        ("http<>://api.test", "s", "https://api.test"),
        ("http://<>/a", "api.test:8080", "http://api.test:8080/a"),
        ("http://<>/a", "[::1]:80", "http://[::1]:80/a"),
        ("http://[<>]/a", "::1", "http://[::1]/a"),
        ("http://<>.api.test/", "eu-1", "http://eu-1.api.test/"),
        ("http://worker<>/", 2, "http://worker2/"),
        ("http://api.test:<>/", 8080, "http://api.test:8080/"),
        ("s3://bucket/<>", "day=1/a b#?.csv", "s3://bucket/day%3D1/a%20b%23%3F.csv"),
        ("file://<>/done", "/data/100%", "file:///data/100%25/done"),
    ],
)
def test_a_url_renders(template, value, rendered):
    assert url(template, value) == rendered


@pytest.mark.parametrize(
    ("template", "value"),
    [
        *[("http://<>.api.test/", f"other.test{sign}") for sign in ("/", "?", "#", "@", "\\", ":80", "\n")],
        ("http://<>/other.test", ""),
        ("http://api.test<>/", "@other.test"),
        ("http://api.test<>/", ".other.test"),
        ("http://api.test<>", "/path"),
        ("http://api.test:<>/", "80@other.test"),
        ("http<>://api.test", "://other.test/"),
        ("s3://<>/key", "bucket/prefix"),
    ],
)
def test_a_value_cannot_move_the_bounds_of_the_host(template, value):
    with pytest.raises(Unresolved, match=r"`item`.*`\| raw`"):
        url(template, value)


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("http://api.test/a/<>/b", ".."),
        ("http://api.test/a/<>", "."),
        ("http://api.test/a/<><>?q", "."),
        ("http://api.test/a/%2E<>", "."),
        ("http://api.test/a/.<>./b", ""),
        ("file:///data/<>", "a/../../b"),
        ("s3://bucket/a/<>.csv", "../b"),
    ],
)
def test_a_value_cannot_climb_the_path(template, value):
    with pytest.raises(Unresolved, match=r"`item` makes `\.` or `\.\.` a segment"):
        url(template, value)


def test_a_header_takes_a_value_as_it_is():
    assert render_header("Bearer {{ item }}", {"item": 'a "b"\té'}) == 'Bearer a "b"\té'


@pytest.mark.parametrize("template", ["{{ item }}", "{{ item | raw }}"])
@pytest.mark.parametrize(("char", "name"), [("\n", "line break"), ("\r", "line break"), ("\0", "control")])
def test_a_header_refuses_a_line_break_without_showing_the_value(template, char, name):
    with pytest.raises(Unresolved, match=name) as raised:
        render_header(template, {"item": f"hunter2{char}X: y"})
    assert "hunter2" not in str(raised.value)


@given(texts)
def test_any_text_comes_back_from_a_json_string(text):
    rendered = body(r'{"a\"<>": "\\<>\u0022", "b": ["<><>"]}', text)
    assert json.loads(rendered) == {f'a"{text}': f'\\{text}"', "b": [text * 2]}


@given(values)
def test_any_value_comes_back_from_outside_a_json_string(value):
    assert json.loads(body('{"a": <>, "b": "c"}', value)) == {"a": value, "b": "c"}


def test_an_object_in_a_json_string_is_its_json_text():
    assert json.loads(body('["<>"]', {"a": "b"})) == ['{"a":"b"}']


@pytest.mark.parametrize(
    ("template", "content_type", "rendered"),
    [
        ("\n [<>]", None, '\n ["a\\"&"]'),
        ('"<>"', "Application/JSON; charset=utf-8", '"a\\"&"'),
        ('"<>"', "application/vnd.api+json", '"a\\"&"'),
        ("[<>]", "text/plain", '[a"&]'),
        ("<> and <>", None, 'a"& and a"&'),
        ("<>\n", "application/json", 'a"&\n'),
        ("a=<>&b={{ item | raw }}", "application/x-www-form-urlencoded", 'a=a%22%26&b=a"&'),
    ],
)
def test_the_content_type_or_the_opening_says_how_a_body_is_quoted(template, content_type, rendered):
    assert body(template, 'a"&', content_type) == rendered


def test_raw_text_bears_on_the_json_after_it():
    scope = {"params": {"open": '{"a": "', "v": '"'}}
    assert json.loads(render_body('[{{ params.open | raw }}{{ params.v }}"}]', None, scope)) == [{"a": '"'}]


@pytest.mark.parametrize("template", [r'["\<>"]', r'["\u00<>"]'])
def test_a_value_cannot_finish_an_escape(template):
    with pytest.raises(Unresolved, match="unfinished JSON escape"):
        body(template, '"')
