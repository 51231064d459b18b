import pytest

from support.definitions import loaded
from swale.definition.params import bind_params
from swale.errors import UserError


@pytest.fixture(scope="module")
def graph():
    defaults = 'on = false, rows = 1, ratio = 0.5, region = "eu", day = 2026-01-01, ids = [], db = {}'
    return loaded(graph=f"params = {{ {defaults} }}")


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("on", "true", True),
        ("on", "No", False),
        ("on", True, True),
        ("rows", "-12", -12),
        ("rows", 12, 12),
        ("ratio", "2", 2.0),
        ("ratio", 2, 2.0),
        ("region", "007", "007"),
        ("region", "", ""),
        ("day", "2026-02-03", "2026-02-03"),
        ("ids", '[1, "b"]', [1, "b"]),
        ("ids", (1, 2), [1, 2]),
        ("db", '{"host": "h"}', {"host": "h"}),
    ],
)
def test_an_override_takes_the_type_of_its_default(graph, name, given, value):
    bound = bind_params(graph, {name: given})
    assert bound == {name: value}
    assert type(bound[name]) is type(value)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("on", "maybe", "must be `true` or `false`"),
        ("on", 1, "must be `true` or `false`"),
        ("rows", "1.5", "must be an integer"),
        ("rows", True, "must be an integer"),
        ("rows", "9" * 5000, "must be an integer"),
        ("ratio", "nan", "must be a finite number"),
        ("region", 3, "must be text"),
        ("region", "\udcff", "is not valid Unicode"),
        ("ids", "a,b", "must be a JSON array"),
        ("ids", "{}", "must be a JSON array"),
        ("ids", "[" * 200 + "]" * 200, "nests deeper than 100"),
        ("ids", "[" * 100_000, "must be a JSON array"),
        ("db", "[]", "must be a JSON object"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_an_override_that_does_not_fit_is_refused(graph, name, given, expected):
    with pytest.raises(UserError, match=f"parameter `{name}` {expected}"):
        bind_params(graph, {name: given})


def test_all_that_is_wrong_is_said_at_once(graph):
    with pytest.raises(UserError, match=r"no parameter `regoin`; did you mean `region`\?\nparameter `rows`"):
        bind_params(graph, {"regoin": "us", "rows": "x"})
