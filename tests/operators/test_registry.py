import subprocess
import sys

import msgspec
import pytest

from swale.errors import NotFound, UserError
from swale.operators.operator import Duration, Operator
from swale.operators.registry import OperatorSet

OPERATORS = OperatorSet.builtin()
URL = {"url": "http://127.0.0.1/"}


@pytest.mark.parametrize(
    ("operator", "params", "path", "words"),
    [
        ("subprocess", {"argv": []}, ("argv",), "argv must not be empty"),
        ("subprocess", {}, (), "`argv` is required"),
        ("subprocess", {"argv": ["a", 1]}, ("argv", 1), "expected a string, got an integer"),
        ("subprocess", {"argv": ["a"], "timout": "1s"}, ("timout",), "did you mean `timeout`?"),
        ("shell", {"command": "", "env": {"A": 1}}, ("env", "A"), "expected a string"),
        ("shell", {"command": "", "env": {"A=B": ""}}, ("env", "A=B"), "not a name"),
        ("shell", {"command": "", "strict": "yes"}, ("strict",), "expected true or false"),
        ("shell", {"command": "", "timeout": 5}, ("timeout",), "a duration in quotes"),
        ("http", URL | {"method": "a b"}, ("method",), "`a b` is not an HTTP method"),
        ("http", URL | {"timeout": "5"}, ("timeout",), "`5` is not a duration"),
        ("http", URL | {"body": {}}, ("body",), "expected a string, got a table"),
        ("http", URL | {"headers": {"A B": ""}}, ("headers", "A B"), "not a name for a header"),
        ("http", {}, (), "`url` is required"),
        ("http", URL | {"poll": {"path": "a"}}, ("poll",), "`done` is required"),
        ("http", URL | {"poll": {"path": "a", "done": []}}, ("poll", "done"), "at least one"),
        ("http", URL | {"poll": {"path": "job..state", "done": [1]}}, ("poll", "path"), "dotted path"),
        ("http", URL | {"poll": {"path": "a", "done": [1], "x": 1}}, ("poll", "x"), "unknown key `x`"),
    ],
)
def test_a_fault_says_where_and_what(operator, params, path, words):
    [(where, message)] = OPERATORS.check(operator, params)
    assert where == path
    assert words in message


def test_every_fault_is_reported_at_once():
    params = URL | {"method": "a b", "timeout": "5", "header": {}, "headers": {"A": 1, "B": 2}}
    assert {path for path, _ in OPERATORS.check("http", params)} == {
        ("method",),
        ("timeout",),
        ("header",),
        ("headers", "A"),
        ("headers", "B"),
    }


def test_params_are_typed_and_have_defaults():
    request = OPERATORS.find("http")[1].read(URL | {"method": "post", "timeout": "5m"})
    assert (request.method, request.timeout) == ("post", 300)
    waiting = OPERATORS.find("object_exists")[1].read(URL)
    assert (waiting.interval, waiting.timeout) == (60, 86_400)


@pytest.mark.parametrize("name", ["shell", "subprocess", "http", "object_exists"])
def test_the_params_of_a_built_in_operator_have_a_json_schema(name):
    kind = OPERATORS.params_type(name)
    assert "timeout" in msgspec.json.schema(kind)["$defs"][kind.__name__]["properties"]


def test_checking_built_in_params_imports_nothing_heavy():
    code = (
        "import sys\n"
        "from swale.operators.registry import OperatorSet\n"
        "operators = OperatorSet.builtin()\n"
        "for name in ('http', 'object_exists'):\n"
        "    assert name in operators and not operators.check(name, {'url': 'x'})\n"
        "print(sorted({'aiohttp', 'obstore', 'importlib.metadata'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


class Query(msgspec.Struct):
    file: str
    timeout: Duration | None = None


class Sql(Operator[Query]):
    Params = Query

    def check(self, params):
        if not params.file.endswith(".sql"):
            yield ("file",), "not SQL"

    def code(self, params, beside):
        return f"{beside}/{params.file}"

    async def run(self, attempt):
        return None


def test_an_added_operator_is_checked_as_a_built_in_one_is():
    operators = OperatorSet().add("sql", Sql)
    assert list(operators) == ["sql"]
    assert operators.check("sql", {"file": "a.sql", "timeout": "1h30m"}) == []
    assert [path for path, _ in operators.check("sql", {"file": "a", "extra": 1})] == [("extra",), ("file",)]
    assert operators.code("sql", {"file": "a.sql"}, "/here") == "/here/a.sql"
    assert OPERATORS.code("shell", {"command": "true"}, "/here") == ""


def test_what_is_not_an_operator_is_refused():
    with pytest.raises(UserError, match="does not derive from `Operator`"):
        OperatorSet().add("sql", print)


def test_an_unknown_operator_gets_a_suggestion():
    with pytest.raises(NotFound, match="did you mean `shell`"):
        OPERATORS.params_type("shel")


def test_an_installed_package_offers_operators_and_a_broken_one_harms_no_other(tmp_path, monkeypatch):
    (info := tmp_path / "offered-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: offered\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[swale.operators]\n"
        "fetch = swale.operators.http:HttpOperator\n"
        "broken = no_such_module:Operator\n"
        "shell = no_such_module:Operator\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    operators = OperatorSet.builtin()
    assert {"fetch", "broken", "shell", "python"} <= set(operators)
    assert operators.check("fetch", URL) == operators.check("shell", {"command": "true"}) == []
    [(_, message)] = operators.check("broken", {})
    assert message.startswith("operator `broken` does not load: ModuleNotFoundError")
