import tomli
from hypothesis import given
from hypothesis import strategies as st

from swale.definition.toml_lines import Lines

# Values that look like the end of themselves, like a header, or like another key.
DECOYS = [
    '"a \\" # ] } , b = 1"',
    "'c:\\'",
    '""',
    "''",
    '"""\n[[node]]\nx = 1\\\n  \\""" ""\n"""""',
    "'''\n[t]\n'' y = 2''''",
    "1979-05-27 07:32:00Z",
    "-inf",
    "[ ]",
    '[\n["node"], # ] "\n[["a"]],\n]',
    "{ }",
    '{ a.b = "}", c = [{ d = 1 }] }',
]
KEYS = ["k{}", '"k{}"', "'k.{}'", '"k]=\\u0041\\"{}"', "k{} . inner", "{}"]


def marked(value, path=()):
    """Each path at which the document holds the number of its own line."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from marked(inner, (*path, key))
    elif isinstance(value, int) and value > 1000:
        yield path, value - 1000


STATEMENTS = [
    "KEY = LINE # c = [",
    "KEY=DECOY",
    "KEY = [DECOY, LINE,\n  # , \n LINE, { x = LINE }, [\nLINE]]",
    "KEY = { a = DECOY, b.c = LINE }",
    "[KEY]",
    "[[node]]",
    "  [[ node ]] # [[node]]\n[ node . params ]",
    "[[node]]\n[[node.windows]]\n[[node.windows]]",
    "",
]


@given(st.lists(st.tuples(*map(st.sampled_from, (STATEMENTS, KEYS, DECOYS))), max_size=12), st.booleans())
def test_each_value_is_found_on_the_line_where_it_stands(statements, crlf):
    text = "\n".join(
        form.replace("KEY", key.format(n)).replace("DECOY", decoy)
        for n, (form, key, decoy) in enumerate([*statements, ("KEY = LINE", "last", "")])
    )
    numbered = [line.replace("LINE", str(1000 + n)) for n, line in enumerate(text.split("\n"), 1)]
    text = ("\r\n" if crlf else "\n").join(numbered)
    expected = dict(marked(tomli.loads(text)))
    lines = Lines(text)
    assert {path: lines(path) for path in expected} == expected


def test_a_key_that_is_not_written_has_the_line_of_its_table():
    lines = Lines("[graph]\n[[node]]\n[[node]]\n[node.params]\n")
    assert lines(("node", 1, "name")) == 3
    assert lines(("node", 1, "params", "command")) == 4
    assert lines(("other",)) is None
