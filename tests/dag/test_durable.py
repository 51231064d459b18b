"""A `.py` definition, run by the engine on a store."""

import pytest

import swale
from support.projects import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path / "project")


@pytest.fixture
def client(tmp_path):
    with swale.Client(str(tmp_path / "store")) as opened:
        yield opened


def states(client):
    return {node.name: node.state for node in client.runs.get("g", "none").nodes}


def test_the_tables_of_a_mapped_node_arrive_as_a_list(project, client):
    project.define("""
        import polars as pl, pyarrow as pa

        dag.add_node("sizes", lambda: [2, 0, 1])

        @dag.asset(each="sizes")
        def parts(item: int) -> pl.DataFrame:
            return pl.DataFrame({"n": range(item)})

        @dag.asset
        def rows(parts: list[pa.Table]) -> list[int]:
            return [part.num_rows for part in parts]
    """)
    client.run(project.file)
    assert client.output("g", "none", "rows") == [2, 0, 1]


def test_a_crash_fails_its_node_alone_and_the_next_run_calls_the_mended_code(project, client, tmp_path):
    project.define("""
        @dag.task
        def sound():
            print("ran", file=open("marks", "a"), flush=True)

        @dag.task
        def crash():
            return os._exit(1)

        dag.add_node("last", lambda sound, crash: crash)
    """)
    client.run(project.file)
    assert states(client) == {"sound": "succeeded", "crash": "failed", "last": "blocked"}
    project.edit("pipeline.py", "os._exit(1)", "'mended'")
    client.run(project.file)
    assert client.output("g", "none", "last") == "mended"
    assert (tmp_path / "marks").read_text() == "ran\n"


def test_after_an_edit_only_that_function_and_its_dependents_are_stale(project, client, tmp_path):
    project.define("""
        def mark(name, value):
            with open("marks", "a") as marks:
                marks.write(name)
            return value

        dag.add_node("a", lambda: mark("a", 1))
        dag.add_node("b", lambda a: mark("b", a + 10))
        dag.add_node("c", lambda b: mark("c", b))
    """)
    client.run(project.file)
    project.edit("pipeline.py", "a + 10", "a + 20")
    client.run(project.file, rerun="stale")
    assert (client.output("g", "none", "c"), (tmp_path / "marks").read_text()) == (21, "abcbc")
