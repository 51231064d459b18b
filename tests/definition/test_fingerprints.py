import hashlib
import shutil

import pytest

from support.definitions import definition, loaded, node
from swale.definition.building import build_graph
from swale.definition.fingerprints import graph_hash
from swale.definition.params import fingerprint
from swale.errors import DefinitionError
from swale.loading import load_path, load_str
from swale.operators.registry import OperatorSet


def print_of(*lines, command="true"):
    nodes = node("up"), node("a", *lines, command=command)
    return loaded(*nodes, graph="resources = { db = 1 }").by_name["a"].fingerprint


def test_a_fingerprint_is_the_digest_of_a_fixed_text():
    text = """
[[node]]
name = "a"
operator = "http"
each = "[1]"
params = { url = "é", poll = { path = "s", done = [1, 1.0, 0.1, 1e30, true], timeout = "1h" } }
"""
    stored = '["http",{"poll":{"done":[1,1.0,0.1,1e30,true],"path":"s"},"url":"é"},"[1]",null,[]]'
    assert loaded(text).nodes[0].fingerprint == hashlib.sha256(stored.encode()).hexdigest()[:16]


def test_what_bears_on_the_result_changes_the_fingerprint():
    prints = [
        print_of(),
        print_of(command="false"),
        print_of('params.env.A = "1"'),
        print_of('each = "[1]"'),
        print_of('each = "true"'),
        print_of('when = "true"'),
    ]
    assert len(set(prints)) == len(prints)


@pytest.mark.parametrize(
    "line",
    [
        "retries = 3",
        'pool = "slow"',
        "priority = 9",
        'timeout = "1m"',
        'params.timeout = "1m"',
        'description = "words"',
        'after = ["up"]',
        "resources = { db = 1 }",
        'backoff = "1m"',
    ],
)
def test_how_a_node_is_run_does_not_change_the_fingerprint(line):
    assert print_of(line) == print_of()


def test_the_order_of_keys_does_not_change_the_fingerprint():
    assert print_of('params.env = { A = "1", B = "2" }') == print_of('params.env = { B = "2", A = "1" }')


def test_only_the_params_that_a_node_reads_enter_its_fingerprint_in_a_run():
    graph = loaded(
        node("blind"),
        node("reader", 'when = "params.go"', 'each = "{{ params.items }}"', command="{{ params.db.host }}"),
        graph='params = { go = true, items = [1], db = { host = "h" }, other = 1 }',
    )
    blind, reader = graph.nodes
    assert reader.reads_params == ("db", "go", "items")
    assert fingerprint(blind, graph.params | {"go": False}) == blind.fingerprint
    usual = fingerprint(reader, graph.params)
    assert len(usual) == 16
    assert fingerprint(reader, graph.params | {"other": 2}) == usual
    assert fingerprint(reader, graph.params | {"items": [2]}) != usual


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "pro[j]ect"
    (root / "sql/deep").mkdir(parents=True)
    (root / "sql/a.sql").write_text("select 1\n")
    (root / "sql/deep/b.sql").write_text("select 2\n")
    return root


def coded(project, *patterns):
    (project / "g.toml").write_text(definition(node("a", f"code = {list(patterns)}"), node("b")))
    return load_path(project / "g.toml")


@pytest.mark.parametrize("pattern", ["sql/**/*.sql", "sql/**", "sql", "./sql/"])
@pytest.mark.parametrize(
    "change",
    [
        lambda sql: (sql / "deep/b.sql").write_text("select 3\n"),
        lambda sql: (sql / "a.sql").write_bytes(b"select 1\r\n"),
        lambda sql: (sql / "c.sql").touch(),
        lambda sql: (sql / "a.sql").rename(sql / "aa.sql"),
    ],
    ids=["edited", "line ends", "added", "renamed"],
)
def test_a_change_to_code_files_changes_that_node_and_the_hash(project, pattern, change):
    before = coded(project, pattern)
    change(project / "sql")
    after = coded(project, pattern)
    assert after.nodes[0].fingerprint != before.nodes[0].fingerprint
    assert after.nodes[1] == before.nodes[1]
    assert after.hash != before.hash


def test_caches_hidden_files_and_the_place_on_disk_do_not_count(project, tmp_path):
    before = coded(project, "sql/**")
    moved = shutil.copytree(project, tmp_path / "elsewhere")
    (moved / "sql/__pycache__").mkdir()
    (moved / "sql/__pycache__/a.pyc").touch()
    (moved / "sql/.a.sql.swp").touch()
    after = coded(moved, "sql/**")
    assert (after.nodes, after.hash) == (before.nodes, before.hash)


def test_the_order_of_globs_does_not_count(project):
    assert coded(project, "sql/*.sql", "sql/deep").nodes == coded(project, "sql/deep", "sql/*.sql").nodes


@pytest.mark.parametrize("pattern", ["sql/*.py", "missing.sql", ""])
def test_a_glob_that_matches_nothing_is_a_fault(project, pattern):
    with pytest.raises(DefinitionError, match=r"g\.toml:7: node `a`: code: `.*` matches no file"):
        coded(project, "sql", pattern)


def test_without_code_the_hash_is_that_of_the_text():
    assert graph_hash("abc", {}) == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert load_str(definition()).hash == hashlib.sha256(definition().encode()).hexdigest()


def test_the_digest_of_a_dags_function_enters_its_fingerprint_and_the_hash():
    document = {"graph": {"name": "g"}, "node": [{"name": "a", "operator": "http", "params": {"url": "u"}}]}
    graphs = [
        build_graph(document, OperatorSet.builtin(), file=None, source="same", code=code)
        for code in ({}, {"a": "1"}, {"a": "2"})
    ]
    assert len({graph.hash for graph in graphs}) == len({graph.nodes[0].fingerprint for graph in graphs}) == 3


def test_the_code_that_an_operator_runs_enters_the_fingerprint(project):
    def calling(body):
        (project / "steps.py").write_text(f"def clean():\n    return {body}\n")
        (project / "g.toml").write_text(
            definition('[[node]]\nname = "a"\noperator = "python"\nparams.call = "steps:clean"')
        )
        return load_path(project / "g.toml").nodes[0].fingerprint

    assert calling("1") == calling("1") != calling("1 + 1")
