"""Loading a `.py` definition."""

import os
import sys

import msgspec
import pytest

from support.attempts import value
from support.projects import HEAD, Project, Workers
from swale.definition.graph import Graph
from swale.errors import DefinitionError

TWO = """
import swale

first = alias = swale.Dag("orders").add_node("a", lambda: 1)
second = swale.Dag("returns").add_node("b", lambda: 1)
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def refusal(project, name="pipeline.py"):
    with pytest.raises(DefinitionError) as caught:
        project.load(name)
    [fault] = caught.value.faults
    return fault


def test_the_graph_is_plain_data_that_knows_its_file(project):
    graph = project.define("dag.add_node('a', lambda: 1).add_node('b', lambda a: 2)")
    assert graph.file == str(project.file) and graph.edges == 1
    assert msgspec.json.decode(msgspec.json.encode(graph), type=Graph) == graph


def test_one_of_several_is_named_by_its_graph_or_its_variable(project):
    project.write("pipeline.py", TWO)
    assert [project.load(f"pipeline.py:{name}").name for name in ("orders", "second")] == [
        "orders",
        "returns",
    ]
    assert f"`{project.file}:orders`, `{project.file}:returns`" in refusal(project).message
    assert "did you mean `orders`?" in refusal(project, "pipeline.py:order").message
    project.edit("pipeline.py", "returns", "orders")
    assert "more than one `Dag` named `orders`" in refusal(project, "pipeline.py:second").message


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("x = 1", None, "has no `Dag` at its top level"),
        ("x = 1\ndef f(:", 2, "SyntaxError"),
        ("\nimport no_such_module", 2, "No module named 'no_such_module'"),
        ("import json\n\njson.loads('')", 3, "JSONDecodeError"),
        ("import sys\nsys.exit(0)", 2, 'under `if __name__ == "__main__":`'),
        ("import swale\nswale.Dag().add_edge('a', 'b')", 2, "unknown node `a`"),
        ("import swale\ndag = swale.Dag()\n\n@dag.task\ndef a(b): ...", 4, "parameter `b`"),
        ("import swale\ndag = swale.Dag()", 2, "empty"),
    ],
)
def test_what_goes_wrong_is_a_fault_at_the_users_line(project, text, line, said):
    project.file.write_text(text)
    fault = refusal(project)
    assert (fault.file, fault.line) == (str(project.file), line) and said in fault.message


def test_an_error_in_an_imported_module_names_both_files(project):
    steps = project.write("steps.py", "x = 1\ny = x / 0")
    project.write("pipeline.py", "import steps")
    fault = refusal(project)
    assert (fault.file, fault.line) == (
        str(steps),
        2,
    ) and "reached from line 1 of pipeline.py" in fault.message


def test_a_missing_file_is_said_to_be_unreadable(project):
    assert "cannot read the definition" in refusal(project).message


def test_a_byte_order_mark_and_crlf_line_ends_change_nothing(project):
    clean = project.define('@dag.task\ndef a():\n    return """x\ny"""\n')
    project.file.write_bytes(b"\xef\xbb\xbf" + project.file.read_bytes().replace(b"\n", b"\r\n"))
    assert project.load() == clean


def test_projects_with_modules_of_one_name_do_not_mix_and_leave_nothing_behind(tmp_path, monkeypatch):
    own = Project(tmp_path / "own")
    own.write("shared/steps.py", "NAME = 'own'")
    monkeypatch.syspath_prepend(own.folder)
    ours = __import__("shared.steps")
    path, finders, cwd = sys.path[:], sys.meta_path[:], os.getcwd()
    try:
        for name in ("one", "two"):
            project = Project(tmp_path / name)
            project.write("shared/steps.py", f"NAME = {name!r}")
            graph = project.define(
                "from shared import steps\nos.chdir('/')\ndag.add_node(steps.NAME, lambda: 1)"
            )
            assert list(graph.by_name) == [name]
        assert (sys.path, sys.meta_path, os.getcwd()) == (path, finders, cwd)
        assert sys.modules["shared"] is ours and ours.steps.NAME == "own" and "pipeline" not in sys.modules
    finally:
        del sys.modules["shared"], sys.modules["shared.steps"]


def test_loading_again_sees_an_edit_that_kept_the_size_and_the_time(project, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    names = project.write("names.py", "NAME = 'old'")
    project.define("import names\ndag.add_node(names.NAME, lambda: 1)")
    before = names.stat()
    project.edit("names.py", "old", "new")
    os.utime(names, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(project.load().by_name) == ["new"]


@pytest.mark.parametrize("name", ["select.py", "my-flow.v2.py", "jobs/daily/flow.py"])
def test_a_definition_may_have_any_name_and_may_be_in_a_package(project, name):
    for package in ("jobs", "jobs/daily"):
        project.write(f"{package}/__init__.py", "WORD = 1")
    relative = "from .. import WORD\n" if "/" in name else ""
    project.write(name, f"{relative}import swale\ndag = swale.Dag('g').add_node('a', lambda: 1)")
    assert project.load(name).name == "g"


def test_what_the_import_prints_goes_to_stderr(project, capfd):
    project.define("print('python')\nos.system('echo child')\ndag.add_node('a', lambda: 1)")
    assert capfd.readouterr() == ("", "python\nchild\n")


def test_the_case_of_the_extension_does_not_matter(tmp_path):
    project = Project(tmp_path / "project")
    project.write("ORDERS.PY", HEAD + "@dag.asset\ndef a():\n    return 7\n")
    with Workers(tmp_path) as workers:
        assert value(workers.run(workers.of(project.load("ORDERS.PY"), "a"))) == 7
