"""Whatever the text, the parsers of templates, conditions and commands answer or raise their own error."""

import random
from contextlib import suppress

import pytest

from swale.definition.http_quoting import render_body, render_header, render_url
from swale.definition.shell_quoting import render_shell
from swale.definition.templates import render_items, render_text
from swale.flow.expressions import parse_condition
from swale.flow.references import BadSyntax, Unresolved

VALUES = ["a", "", "a b'\"$(\n", "..", "\0", "\ud800", "EOF", -1, 1.5, None, True, [1, "a"], {"a": {"b": 1}}]
REFERENCES = ["{{ item }}"] * 6 + ["{{ item | raw }}"]
TEXT = [*"{}\"'|.0 é\ud800", "{{", "}}", "raw", "item", "upstream", "env", "run"]
JSON = [*'[]{},:"\\ 1', "\\u00", "null"]
URL = [*":/?#@.[]% a", "http://", "file://", "s3://", "%2e"]
CONDITION = [
    *"()[],'\"\\<>=!-.1e\n", " and ", " or ", " not ", " in ", "==", "'a'", "null", "{{", "}}",
    "item", "item.a", " item ", " item < ", " item in ", " item == ",
]  # fmt: skip
SHELL = [
    *"'\"`\\$(){}[]#;&|<>=:-!a \n\n\t", "$(", "$((", "))", "${a", "$'", "$[", "\\\n", ">&",
    "<<", "<<-", "EOF", "\nEOF\n", "<<EOF\n", "<<'EOF'\n", "case ", " in ", ";;", "esac", "for ", " do ",
    "[[ ", " ]]", " -eq ", "a=(", "a[", "declare ", "let ", "function ", "read ", "printf ", " -v ",
]  # fmt: skip

PARSERS = {
    "text": (render_text, TEXT),
    "header": (render_header, TEXT),
    "items": (render_items, JSON),
    "json": (lambda text, scope: render_body(text, "application/json", scope), JSON),
    "url": (render_url, URL),
    "condition": (lambda text, scope: parse_condition(text).holds(scope), CONDITION),
    "shell": (render_shell, SHELL),
}


def fuzz(name, seed, rounds):
    """How many of the random texts had an answer."""
    parse, fragments = PARSERS[name]
    rng = random.Random(seed)
    answered = 0
    for _ in range(rounds):
        text = "".join(rng.choices(fragments + REFERENCES, k=rng.randrange(1, 16)))
        with suppress(BadSyntax, Unresolved):
            parse(text, {"item": rng.choice(VALUES)})
            answered += 1
    return answered


@pytest.mark.parametrize("name", PARSERS)
def test_random_text_gives_an_answer_or_a_clear_error(name):
    assert 0 < fuzz(name, 0, 4000) < 4000


@pytest.mark.parametrize(
    "opener",
    ["$(", '"$(', "${a:-", '"${a:-"', "$((", "( ", "a=(", "${a[", "<(", "case a in a) ", "cat <<E\n$("],
)
def test_a_command_nested_past_the_limit_takes_only_plain_text(opener):
    with pytest.raises(Unresolved, match="nesting deeper than 100"):
        render_shell(opener * 1000 + "{{ item }}", {"item": "a b"})


LONG = [
    ("text", "", '{{ "{{" }}', ""),
    ("json", "", '\\"{{ item }}', ""),
    ("url", "http://a", "/./{{ item }}", ""),
    ("condition", "", "not ", "true"),
    ("condition", "", "true and ", "true"),
    ("condition", "1 in [", "1,", "]"),
    ("shell", "", "a={{ item }} ", ""),
    ("shell", "", "echo {{ item }} && ", ":"),
    ("shell", "cat <<'E'\n", "{{ item }})\n", "E"),
    ("shell", "' {{ item }}", '<<"$a', ""),
    ("shell", "{{ item }}", "<<a ", "\n"),
]


@pytest.mark.parametrize(("name", "start", "repeated", "end"), LONG)
def test_length_alone_is_no_limit(name, start, repeated, end):
    parse, _ = PARSERS[name]
    assert parse(start + repeated * 10_000 + end, {"item": "a"})
