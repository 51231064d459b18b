import gc
import os

import pytest

from support.definitions import definition, faults_in, node, sole
from swale import limits
from swale.definition.building import build_graph
from swale.errors import DefinitionError
from swale.loading import load_path, load_str
from swale.operators.registry import OperatorSet

TEXT = definition('[[node]]\nname = "a"\noperator = "shell"\nparams.command = """\necho é\necho b\n"""\n')
AS_SAVED = [
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
]


@pytest.fixture(autouse=True)
def _in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_file(data):
    with open("g.toml", "wb") as file:
        file.write(data)
    return load_path("g.toml")


def error_of(data):
    with pytest.raises(DefinitionError) as raised:
        from_file(data)
    return str(raised.value)


def test_a_graph_keeps_the_absolute_path_and_a_fault_the_one_that_was_typed():
    assert from_file(TEXT.encode()).file == os.path.abspath("g.toml")
    assert load_str(TEXT).file is None
    assert error_of(definition(node("a", "bogus = 1")).encode()) == "g.toml:7: node `a`: unknown key `bogus`"


@pytest.mark.parametrize("saved", AS_SAVED, ids=["mark", "crlf", "both"])
def test_a_byte_order_mark_and_crlf_change_nothing(saved):
    assert from_file(saved(TEXT).encode()) == from_file(TEXT.encode())
    assert load_str(saved(TEXT)) == load_str(TEXT)
    bad = TEXT + "retries = -1\n"
    assert error_of(saved(bad).encode()) == error_of(bad.encode())


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 8), ("utf-16", 1)])
def test_another_encoding_is_refused_with_the_fix(encoding, line):
    message = error_of(TEXT.encode(encoding))
    assert message.startswith(f"g.toml:{line}: the definition is not UTF-8")
    assert message.endswith("save it as UTF-8")


def test_text_with_stray_bytes_is_refused():
    assert "not valid Unicode" in sole(graph="# \udcff")


@pytest.mark.parametrize("path", ["missing.toml", "missing.py", "."])
def test_a_file_that_cannot_be_read_says_why(path):
    with pytest.raises(DefinitionError, match=r"^cannot read the definition: \[Errno"):
        load_path(path)


def test_text_that_is_not_toml_is_one_fault_with_its_line():
    assert error_of(b"\n[graph").startswith("g.toml:2: the definition does not parse: ")


@pytest.mark.parametrize(
    ("line", "spot"),
    [
        ("description =\u00a0''", "(column 14, at no-break space)"),
        ("description = \u201cx\u201d", "(column 15, at left double quotation mark)"),
        ("description = ''\rworkdir = 'w'", "(column 17, at '\\r')"),
        ("description =", "(column 14)"),
    ],
)
def test_a_character_that_only_looks_right_is_named(line, spot):
    assert sole(graph=line).endswith(spot)


@pytest.mark.parametrize("spelling", ["pipeline.py", "pipeline.py:orders"])
def test_a_python_file_is_loaded_as_a_dag(tmp_path, spelling):
    source = "import swale\ndag = swale.Dag('orders')\n@dag.asset\ndef raw():\n    return 1\n"
    (tmp_path / "pipeline.py").write_text(source)
    assert [each.produces for each in load_path(spelling).nodes] == ["raw"]


def test_a_file_past_the_size_limit_is_refused():
    with open("g.toml", "wb") as file:
        file.truncate(limits.DEFINITION_BYTES + 1)
    with pytest.raises(DefinitionError, match=r"g\.toml: the definition is larger than 64 MiB"):
        load_path("g.toml")
    assert "larger than 64 MiB" in faults_in("é" * (limits.DEFINITION_BYTES // 2 + 1))[0].message


def test_too_many_nodes_are_one_fault():
    count = limits.NODES + 1
    assert "more than 200,000 nodes" in sole(*["[[node]]"] * count)
    with pytest.raises(DefinitionError, match=r"^the graph has more than 200,000 nodes[^\n]*$"):
        build_graph({"graph": {"name": "g"}, "node": [{}] * count}, OperatorSet(), file=None, source="")


def nested(depth):
    return "[" * depth + "]" * depth


def test_nesting_up_to_the_limit_loads():
    assert str(load_str(definition(graph=f"params.x = {nested(100)}")).params["x"]) == nested(100)


@pytest.mark.parametrize(
    "line",
    [
        f"params.x = {nested(101)}",
        f"params.x = {nested(100_000)}",
        "params" + ".k" * 200 + " = 1",
        "k." * 10**5 + "k = 1",
    ],
    ids=["arrays", "very deep arrays", "keys", "very deep keys"],
)
def test_nesting_past_the_limit_is_refused(line):
    assert "nests deeper than 100" in sole(graph=line)


@pytest.mark.parametrize("number", ["9" * 5000, "0x" + "f" * 5000], ids=["decimal", "hex"])
@pytest.mark.parametrize("key", ["params.x", "catchup_max", "start", "catchup", "description"])
def test_an_enormous_integer_is_a_short_fault(key, number):
    assert len(sole(graph=f"{key} = {number}")) < 120


def test_the_collector_is_left_as_it_was():
    faults_in("[graph]")
    assert gc.isenabled()
    gc.disable()
    try:
        load_str(TEXT)
        assert not gc.isenabled()
    finally:
        gc.enable()
