import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swale import limits
from swale.flow.expressions import parse_condition
from swale.flow.references import BadSyntax, Unresolved

SCOPE = {
    "partition": "20260915",
    "upstream": {
        "a": {"rows": 3, "tags": ["x", "y"], "ok": True, "a b": 1, "a-b": 2, "none": []},
        "idle": None,
    },
    "params": {"region": "eu", "since": date(2026, 9, 1)},
    "env": {"FLAG": "false"},
}


def holds(text):
    return parse_condition(text).holds(SCOPE)


@pytest.mark.parametrize(
    "text",
    [
        "true and True and not false and not False and null == None",
        "upstream.a.rows > 0",
        "{{ upstream.a.rows }}>=3.0",
        "{{ upstream.a.a b }} < upstream.a.a-b",
        "-1 < upstream.a.rows <= 3e0",
        "partition >= '20260901'",
        "'{{ upstream.a.rows }}' == \"3\"",
        "params.region in ['eu', 'us',] and params.region not in ('uk', 'ch')",
        "'x' in upstream.a.tags and 'rows' in upstream.a and '09' in partition",
        "upstream.a.tags == ['x', 'y'] and [1] != [true] and 1 not in []",
        "params.since == '2026-09-01' and params.since < '2026-10'",
        "upstream.a.ok and upstream.a.rows and upstream.a.tags and not upstream.a.none",
        "upstream.idle == null and upstream.idle.rows != 3 and not upstream.idle.ok",
        "not upstream.a.rows == 4",
        "true or false and false",
        r"""'it\'s\n{\{' == "it's\n{\{" """,
        "\n(\n  true\n)\n",
    ],
)
def test_a_true_condition_holds_and_its_negation_does_not(text):
    assert holds(text) is True
    assert holds(f"not ({text})") is False


def test_and_and_or_stop_at_the_first_operand_that_decides():
    assert holds("true or upstream.a.absent")
    assert not holds("'absent' in upstream.a and upstream.a.absent > 0")


def test_the_references_are_listed_in_order():
    condition = parse_condition("upstream.a.rows > {{ params.least }} or '{{ env.X }}' in [item]")
    assert [one.text for one in condition.references] == ["upstream.a.rows", "params.least", "env.X", "item"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("upstream.a.absent > 0", "path `absent` is absent from the output of upstream `a`"),
        ("partition == 20260915", "`partition`, which is a string, with `20260915`, which is a number"),
        ("partition in [20260915]", "which is an array that starts with a number"),
        ("upstream.a.ok == 1", "which is a boolean"),
        ("upstream.idle.rows > 0", "`>` cannot compare `upstream.idle.rows`, which is null"),
        ("1 in partition", "`in` cannot compare"),
        ("[1] < [2]", "`<` cannot compare"),
        ("env.FLAG", "`env.FLAG` is a string, not true or false"),
    ],
)
def test_a_mismatch_is_an_error_and_not_a_quiet_false(text, message):
    with pytest.raises(Unresolved, match=re.escape(message)):
        holds(text)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("", 1, "expected a value, found the end"),
        ("true and", 9, "expected a value"),
        ("(true", 6, "expected `)`"),
        ("[1 2]", 4, "expected `]`"),
        ("item = 1", 6, "write `==`"),
        ("item is null", 6, "write `==` or `!=`"),
        ("true && true", 6, "write `and`"),
        ("item not 1", 10, "expected `in`"),
        ("item + 1", 6, "found `+`"),
        ("item == 'a", 9, "not closed"),
        ("{{ item", 1, "not closed"),
        ("item == eu", 9, "put a string in quotes"),
        ("partiton == 'a'", 1, "did you mean `partition`?"),
        ("item == 'a{{ item }}'", 9, "one reference alone"),
        (r"item == '\d'", 9, "not an escape"),
        ("1e999 > 1", 1, "too large"),
        ("__import__('os')", 1, "not a template reference"),
    ],
)
def test_a_mistake_is_named_with_its_column(text, column, message):
    with pytest.raises(BadSyntax, match=f"^at column {column}: .*{re.escape(message)}"):
        parse_condition(text)


@pytest.mark.parametrize(("opener", "closer"), [("(", ")"), ("[", "]"), ("(not true or not null == ", ")")])
def test_brackets_nest_up_to_the_limit(opener, closer):
    def nested(depth):
        return opener * depth + "true" + closer * depth

    assert holds(nested(limits.NESTING))
    with pytest.raises(BadSyntax, match="limit of 100"):
        parse_condition(nested(limits.NESTING + 1))


comparisons = st.builds(
    "{} {} {}".format,
    st.integers(-2, 2),
    st.sampled_from(["==", "!=", "<", "<=", ">", ">="]),
    st.integers(-2, 2),
) | st.builds(
    "{} {} {}".format, st.integers(0, 2), st.sampled_from(["in", "not in"]), st.lists(st.integers(0, 2))
)


@given(
    st.recursive(
        comparisons,
        lambda inner: st.builds(
            str.format, st.sampled_from(["{} and {}", "{} or {}", "not {}", "({})"]), inner, inner
        ),
    )
)
def test_precedence_is_pythons(text):
    assert holds(text) == eval(text)
