import json
import re
from pathlib import Path

import msgspec
import pytest
import tomli
from jsonschema import Draft7Validator

from support.definitions import definition, faults_in, node
from swale.definition.schema import json_schema
from swale.loading import load_str
from swale.operators.operator import Duration, Operator
from swale.operators.registry import OperatorSet

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "definition.md").read_text()
SCHEMA = json.loads((DOCS / "swale.schema.json").read_text())


def examples(page):
    """The TOML examples of a page that hold a graph or nodes, each as a whole definition."""
    for text in re.findall(r"(?s)```toml\n(.*?)```", page):
        if text.startswith("[[node]]"):
            yield definition(text)
        elif text.startswith("[graph]"):
            yield text if "[[node]]" in text else text + node("a")


def accepts(text, schema=SCHEMA):
    # Editors hand TOML's dates and times to the schema as text.
    return Draft7Validator(schema).is_valid(msgspec.to_builtins(tomli.loads(text)))


def test_the_published_schema_is_current(tmp_path):
    current = tmp_path / "swale.schema.json"
    current.write_text(json.dumps(json_schema(OperatorSet.builtin()), indent=2) + "\n")
    assert json.loads(current.read_text()) == SCHEMA, f"copy {current} to {DOCS}"
    Draft7Validator.check_schema(SCHEMA)


def test_the_schema_accepts_every_example_in_the_docs():
    texts = [text for page in sorted(DOCS.rglob("*.md")) for text in examples(page.read_text())]
    assert len(texts) > 5
    assert [text for text in texts if not accepts(text)] == []


def test_the_examples_of_the_reference_load():
    assert [load_str(text).name for text in examples(PAGE)] == ["orders", "ledger", "g"]


@pytest.mark.parametrize(
    ("heading", "table"),
    [("Keys of `[graph]`", "GraphKeys"), ("Keys of `[[node]]`", "NodeKeys"), ("Windows", "WindowKeys")],
)
def test_the_reference_and_the_schema_describe_every_key(heading, table):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    keys = SCHEMA["definitions"][table]["properties"]
    assert re.findall(r"(?m)^\| `(\w+)` \|", section) == list(keys)
    assert all(key["description"] for key in keys.values())


@pytest.mark.parametrize(
    "text",
    [
        definition(graph="bogus = 1"),
        definition(graph='overlap = "never"'),
        definition(graph="catchup = 7"),
        definition(node("Bad")),
        definition(node("a", "retries = -1")),
        definition(node("a", 'timeout = "5"')),
        definition(node("a", 'trigger_rule = "any"')),
        definition(node("a", "upstreams = []")),
        definition(node("a", 'windows = [{ start = "25:00" }]')),
        definition(node("a", "params.argv = []")),
        definition('[[node]]\nname = "a"\noperator = "http"'),
        '[graph]\nname = "g"',
    ],
)
def test_the_schema_refuses_what_the_loader_refuses(text):
    assert faults_in(text)
    assert not accepts(text)


def test_an_operator_that_is_plugged_in_is_described_too():
    class QueryParams(msgspec.Struct):
        sql: str
        patience: Duration | None = None

    class Query(Operator):
        Params = QueryParams

        async def run(self, attempt):
            return attempt.params.sql

    schema = json_schema(OperatorSet().add("query", Query))
    start = '[[node]]\nname = "a"\noperator = "query"\nparams.sql = "select 1"\n'
    assert accepts(definition(start + 'params.patience = "5m"'), schema)
    assert not accepts(definition(start + 'params.patient = "5m"'), schema)
