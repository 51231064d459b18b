"""Which edits change the fingerprint of which Python node."""

import shutil

import pytest

from support.projects import Project
from swale.loading import load_path
from swale.operators.registry import OperatorSet

PIPELINE = '''
"""The orders."""
import swale
from lib import text

dag = swale.Dag("g", schedule="0 2 * * *", params={"region": "eu", "limit": 1})
RATE = 2

def helper(n):
    return n * RATE  # a remark

@dag.asset(retries=1)
def a():
    """Makes a."""
    return helper(10)

@dag.asset
def b(a: int, ctx):
    import late
    return text.shout(ctx.params["region"], a)

@dag.task
def c():
    return b(1, None)

def d():
    a = 40
    return a

dag.add_node("d", d, pool="small")
dag.add_node("e", lambda: 50).add_node("f", lambda: 60)

if __name__ == "__main__":
    print(dag.execute())
'''
FILES = {
    "pipeline.py": PIPELINE,
    "lib/__init__.py": "VERSION = 1",
    "lib/text.py": "from .deep import MARK\ndef shout(*words): return MARK  # loud",
    "lib/deep.py": "def cycle(): import pipeline\nMARK = '!'",
    "late.py": "LATE = 1",
    "unused.py": "UNUSED = 1",
}
ALL = "abcdef"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def changed(before, after):
    return "".join(
        node.name for node in before.nodes if node.fingerprint != after.by_name[node.name].fingerprint
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "nodes"),
    [
        ("pipeline.py", "helper(10)", "helper(11)", "a"),
        ("pipeline.py", "a: int", "a: float", "bc"),
        ("pipeline.py", "a = 40", "a = 40.0", "d"),
        ("pipeline.py", "lambda: 50", "lambda: 51", "e"),
        ("pipeline.py", "lambda: 60", "lambda: 61", "f"),
        ("pipeline.py", "RATE = 2", "RATE = 3", ALL),
        ("pipeline.py", "n * RATE", "n + RATE", ALL),
        ("lib/__init__.py", "1", "2", ALL),
        ("lib/deep.py", "'!'", "'?'", ALL),
        ("late.py", "1", "2", "bc"),
        ("unused.py", "1", "2", ""),
        ("lib/text.py", "# loud", "# quiet", ""),
        ("pipeline.py", "# a remark", "\n\n# another", ""),
        ("pipeline.py", "helper(10)", "helper(\n        0xA,\n    )", ""),
        ("pipeline.py", ').add_node("f"', ')\ndag.add_node("f"', ""),
        ("pipeline.py", "Makes a.", "Builds a.", ""),
        ("pipeline.py", "(retries=1)", "(retries=5, timeout='1h')", ""),
        ("pipeline.py", '"small"', '"large"', ""),
        ("pipeline.py", "0 2 * * *", "0 3 * * *", ""),
        ("pipeline.py", "print(dag.execute())", "dag.execute()", ""),
        ("pipeline.py", "def d():", "@dag.task\ndef new(): return 1\ndef d():", ""),
        ("pipeline.py", "\nif __name__", "dag.add_node('new', d).add_edge('a', 'new')\nif __name__", ""),
    ],
)
def test_an_edit_changes_the_fingerprints_of_just_the_nodes_that_it_can_affect(
    project, file, old, new, nodes
):
    for name, text in FILES.items():
        project.write(name, text)
    before = project.load()
    project.edit(file, old, new)
    after = project.load()
    assert changed(before, after) == nodes
    assert after.hash != before.hash or not nodes


def test_each_constant_that_a_case_can_match_has_its_own_fingerprint(project):
    def fingerprint(constant):
        graph = project.define(f"""
            @dag.asset
            def a(flag=None):
                match flag:
                    case {constant}: return 1
        """)
        return graph.nodes[0].fingerprint

    assert len(set(map(fingerprint, [True, False, None, 1, 0]))) == 5


def test_a_project_that_moves_keeps_its_fingerprints_and_its_hash(project, tmp_path):
    for name, text in FILES.items():
        project.write(name, text)
    before, after = project.load(), Project(shutil.copytree(project.folder, tmp_path / "moved")).load()
    assert (before.nodes, before.hash) == (after.nodes, after.hash)


def test_the_hash_follows_declarations_that_do_not_come_from_the_file(project, monkeypatch):
    monkeypatch.setenv("RETRIES", "1")
    before = project.define("dag.add_node('a', lambda: 1, retries=int(os.environ['RETRIES']))")
    monkeypatch.setenv("RETRIES", "2")
    assert project.load().hash != before.hash


@pytest.mark.parametrize(
    "function",
    [
        "closure(v)",
        "lambda v=v: v",
        "functools.partial(plain, v)",
        "Step(v)",
        "Step(v).run",
        "cached(closure(v))",
    ],
)
def test_functions_made_in_a_loop_differ_exactly_when_what_they_hold_does(project, function):
    graph = project.define(f"""
        import collections, dataclasses, datetime, fractions, functools, pathlib, re, types

        cached = functools.cache
        Config = dataclasses.make_dataclass("Config", ["n"])

        def plain(v): return v

        def closure(v):
            def step(): return v, step
            return step

        class Step:
            def __init__(self, v): self.v = v
            def __call__(self): return self.v
            def run(self): return self.v

        class Slotted:
            __slots__ = ["v"]
            def __init__(self, v): self.v = v

        class Label(str): pass

        def values():
            for kind in Slotted, Label, fractions.Fraction, re.compile, collections.deque:
                yield from [kind("1"), kind("2")]
            yield from [types.SimpleNamespace(v=1), types.SimpleNamespace(v=2)]
            yield from [1, 2, "1", 1.0, True, None, [1], [2], {{"a": 1}}, {{"a": 2}}, {{"x", "y"}}, {{"x"}}]
            yield from [pathlib.Path("a"), pathlib.Path("b"), datetime.date(2026, 1, 1), Config(1), Config(2)]
            yield from [closure(1), closure(2), min, max]

        for n, v in enumerate([*values(), *values()]):
            dag.add_node(f"n{{n}}", {function})
    """)
    fingerprints = [node.fingerprint for node in graph.nodes]
    assert len(set(fingerprints)) == 33 and fingerprints[:33] == fingerprints[33:]


def test_a_function_of_another_module_is_set_apart_from_the_other_nodes_there(project):
    project.write("steps.py", "def a(): return 1\ndef b(): return 2")
    before = project.define("import steps\ndag.add_node('a', steps.a).add_node('b', steps.b)")
    project.edit("steps.py", "2", "3")
    assert changed(before, project.load()) == "b"


@pytest.mark.parametrize(
    ("body", "read"),
    [
        ("ctx.partition", ()),
        ("ctx.params['x']", ("x",)),
        ("ctx.params.get('y', 0), ctx.params.get('unknown')", ("y",)),
        ("dict(ctx.params)", ("x", "y")),
        ("print(ctx)", ("x", "y")),
    ],
)
def test_a_function_reads_the_params_that_it_names_or_else_all(project, body, read):
    project.write(
        "pipeline.py",
        f"import swale\ndag = swale.Dag(params={{'x': 1, 'y': 2}})\n@dag.task\ndef a(ctx): {body}",
    )
    assert project.load().nodes[0].reads_params == read


@pytest.mark.parametrize(
    ("file", "old", "new", "nodes"),
    [
        ("steps.py", "return 1", "return 11", "a"),
        ("steps.py", "return 2", "return 22", "ab"),
        ("steps.py", "# a remark", "", ""),
        ("rates.py", "3", "4", "ab"),
    ],
)
def test_a_function_that_toml_names_is_digested_without_importing_it(project, file, old, new, nodes):
    project.write("rates.py", "RATE = 3\nraise SystemExit")
    project.write(
        "steps.py", "import rates\ndef a(): return 1\ndef helper(): return 2\ndef b(): helper()  # a remark"
    )
    entries = "".join(
        f'[[node]]\nname = "{n}"\noperator = "python"\nparams.call = "steps:{n}"\n' for n in "ab"
    )
    path, operators = project.write("graph.toml", f'[graph]\nname = "g"\n{entries}'), OperatorSet.builtin()
    before = load_path(path, operators)
    project.edit(file, old, new)
    assert changed(before, load_path(path, operators)) == nodes
