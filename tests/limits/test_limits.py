"""Each limit through the real command: at it the job is done, and past it the refusal names it."""

import gzip
import json

import pytest

from support.http_server import HttpServer, Reply
from swale.limits import DEFINITION_BYTES, MEMBERS, MIB, NESTING, NODES, OUTPUT_BYTES

GRAPH = '[graph]\nname = "g"\n'
DAG = 'import swale\ndag = swale.Dag("g")\n'


def node(name, operator, *lines, **params):
    keys = [f'name = "{name}"', f'produces = "{name}"', f'operator = "{operator}"', *lines]
    keys += [f"params.{key} = {json.dumps(value)}" for key, value in params.items()]
    return "\n".join(["[[node]]", *keys, ""])


def judge(ending, refusal):
    status, said = ending
    assert status == (1 if refusal else 0), said
    assert refusal in said


@pytest.mark.parametrize(("more", "refusal"), [(0, ""), (1, "larger than 64 MiB")])
def test_the_size_of_a_definition(swale, more, refusal):
    text = GRAPH + node("a", "shell", command="true") + "#"
    judge(swale("validate", text.ljust(DEFINITION_BYTES + more, "x")), refusal)


@pytest.mark.parametrize("header", ["[[node]]\n", "  [[ node ]]\r\n"])
def test_millions_of_nodes_are_refused_without_being_parsed(swale, header):
    judge(swale("validate", GRAPH + header * (15 * NODES), megabytes=300), "more than 200,000 nodes")


def test_a_dag_that_adds_nodes_for_ever_is_stopped(swale):
    text = DAG + "for n in range(10**12):\n    dag.add_node(f'n{n}', int)\n"
    judge(swale("validate", text, name="g.py"), "more than 200,000 nodes")


@pytest.mark.parametrize(
    ("depth", "refusal"), [(NESTING, ""), (NESTING + 1, "100 levels"), (10**5, "100 levels")]
)
@pytest.mark.parametrize("place", ["definition", "stdout", "result"])
def test_nesting(swale, tmp_path, place, depth, refusal):
    nested = "[" * depth + "]" * depth
    (tmp_path / "data").write_text(nested)
    if place == "definition":
        ending = swale("validate", f"{GRAPH}params.p = {nested}\n" + node("a", "shell", command="true"))
    elif place == "stdout":
        ending = swale("run", GRAPH + node("a", "shell", command="cat data"))
    else:
        body = f"    v = 1\n    for _ in range({depth}):\n        v = [v]\n    return v\n"
        ending = swale("run", f"{DAG}@dag.asset\ndef a():\n{body}", name="g.py")
    judge(ending, refusal)


@pytest.mark.parametrize(("more", "refusal"), [(0, ""), (1, "limit of 16 MiB")])
def test_the_size_of_an_output(swale, tmp_path, more, refusal):
    (tmp_path / "data").write_text(json.dumps("x" * (OUTPUT_BYTES - 2 + more)))
    judge(swale("run", GRAPH + node("a", "shell", command="cat data")), refusal)


@pytest.mark.parametrize(("opening", "refusal"), [("", ""), ("[", "limit of 16 MiB")])
def test_more_stdout_than_memory_is_drained(swale, opening, refusal):
    command = f"printf '{opening}'; yes {'1,' * 500} | head -c {320 * MIB}"
    judge(swale("run", GRAPH + node("a", "shell", command=command), megabytes=300), refusal)


def test_the_outputs_of_members_count_together(swale):
    text = f"{DAG}@dag.asset(each=range(17))\ndef a(item):\n    return 'x' * {MIB}\n"
    judge(swale("run", text, name="g.py"), "limit of 16 MiB together")


@pytest.mark.parametrize(
    ("reply", "refusal"),
    [
        (lambda: Reply(body=bytes(15 * MIB).replace(b"\0", b"x")), ""),
        (lambda: Reply(body=bytes(OUTPUT_BYTES + 1)), "limit of 16 MiB"),
        (
            lambda: Reply(body=gzip.compress(bytes(400 * MIB), 1), headers={"Content-Encoding": "gzip"}),
            "limit of 16 MiB",
        ),
        (lambda: Reply(body=b"[" * MIB + b"]" * MIB), "100 levels"),
    ],
    ids=["large", "too large", "compressed", "deep"],
)
def test_an_http_body(swale, monkeypatch, reply, refusal):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HttpServer(reply()) as server:
        judge(swale("run", GRAPH + node("a", "http", url=server.url), megabytes=350), refusal)


@pytest.mark.parametrize(("count", "refusal"), [(16, ""), (17, "limit of 256 MiB")])
def test_the_inputs_of_an_attempt(swale, tmp_path, count, refusal):
    (tmp_path / "data").write_text(json.dumps("x" * (OUTPUT_BYTES - 2)))
    names = [f"a{n}" for n in range(count)]
    text = GRAPH + "".join(node(name, "shell", command="cat data") for name in names)
    check = f'test "$(wc -c < "$SWALE_INPUTS_FILE")" -gt {256 * MIB}'
    text += node("z", "shell", f"consumes = {names}", command=check)
    judge(swale("run", text, megabytes=800), refusal)


def test_one_member_too_many_is_refused_before_any_runs(swale, tmp_path):
    (tmp_path / "data").write_text(json.dumps([0] * (MEMBERS + 1)))
    text = GRAPH + node("a", "shell", command="cat data")
    text += node("b", "shell", 'consumes = ["a"]', 'each = "{{ upstream.a }}"', command="touch ran")
    judge(swale("run", text), "limit of 100,000 members")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("operator", "lines", "params"),
    [
        ("shell", [], {"command": "test {{ upstream.a.day }} = 15"}),
        ("subprocess", [], {"argv": ["test", "{{ upstream.a.day }}", "=", "15"]}),
        ("python", ['params.kwargs.day = "{{ upstream.a.day }}"'], {"call": "steps:check"}),
    ],
)
def test_members_do_not_each_pay_for_a_large_input(swale, tmp_path, operator, lines, params):
    """To copy the input for each member would move 15 GB, which the cap on processor time does not allow."""
    (tmp_path / "data").write_text(json.dumps({"day": 15, "items": ["x" * 15_000] * 1000}))
    (tmp_path / "steps.py").write_text("def check(day):\n    assert day == 15\n")
    text = GRAPH + node("a", "shell", command="cat data")
    text += node("b", operator, 'consumes = ["a"]', 'each = "{{ upstream.a.items }}"', *lines, **params)
    judge(swale("run", text, seconds=6), "")
