"""What can pass between functions. Each case runs both in this process and in a worker, and must agree."""

import pytest

import swale
from support.attempts import value
from support.projects import Project, Workers
from swale.definition.python.project import import_file, isolated
from swale.operators.job import Failed

PRELUDE = """
import collections, dataclasses, datetime as dt, decimal, enum, pathlib, typing
import msgspec, numpy as np, pandas as pd, polars as pl, pyarrow as pa

@dataclasses.dataclass
class Row:
    n: int
    tags: list[str] = dataclasses.field(default_factory=list)

@dataclasses.dataclass
class Report:
    frame: pl.DataFrame
    extra: typing.Any

Level = enum.Enum("Level", {"LOW": "low"})
Small = typing.Annotated[int, msgspec.Meta(le=9)]
type Many[T] = list[T]
type Frame = pd.DataFrame
type Either = Report | Row
type Tree = int | list[Tree]
frame = pd.DataFrame({"k": ["a", "b", "a"], "n": [1, 2, 3]})

def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value

def ring():
    value = []
    value.append(value)
    return value
"""

# What `up` returns, its return annotation, the annotation of the parameter, and a test of what arrives.
ACCEPTED = [
    ("(1, {2}, None, 'é')", "", "", "up == [1, [2], None, 'é']"),
    ("Row(1)", "Row", "Row", "up == Row(1)"),
    ("{'n': 1}", "Row", "", "up == {'n': 1, 'tags': []}"),
    ("{'n': 1}", "", "'Row'", "up == Row(1)"),
    ("[{'n': 1}]", "", "list['Row']", "up == [Row(1)]"),
    ("[{'n': 1}]", "", "Many[Row]", "up == [Row(1)]"),
    ("Row(1)", "Either", "Either", "up == Row(1)"),
    ("frame", "Frame", "Frame", "up.equals(frame)"),
    ("{'n': 1}", "", "Row, ctx: OnlyForTypeCheckers", "up == Row(1)"),
    ("1", "float", "", "type(up) is float"),
    ("{1: 'a'}", "dict[int, str]", "dict[int, str]", "up == {1: 'a'}"),
    ("b'\\xff'", "bytes", "bytes", "up == b'\\xff'"),
    ("Level.LOW", "", "Level", "up is Level.LOW"),
    ("decimal.Decimal('1.10')", "", "decimal.Decimal", "str(up) == '1.10'"),
    ("2**70", "int", "int", "up == 2**70"),
    ("[np.int64(1), np.float32(0.5), np.bool_(True), np.str_('a')]", "", "", "up == [1, 0.5, True, 'a']"),
    ("{np.int64(1): np.longdouble(2)}", "", "", "up == {'1': 2.0}"),
    ("frame['n'].sum()", "int", "np.int64", "type(up) is np.int64 and up == 6"),
    ("np.datetime64('2026-09-15T01:02:03', 'ns')", "", "", "up == '2026-09-15T01:02:03'"),
    ("pd.Timestamp('2026-09-15', tz='America/New_York')", "", "", "up == '2026-09-15T00:00:00-04:00'"),
    ("dt.datetime(2026, 9, 15)", "", "pd.Timestamp", "up == pd.Timestamp('2026-09-15')"),
    ("pd.Timedelta('90m')", "", "dt.timedelta", "up.seconds == 5400"),
    ("[pd.NaT, pd.NA, float('nan'), pa.scalar(1)]", "", "", "up == [None, None, None, 1]"),
    ("pathlib.Path('/a/b')", "pathlib.Path", "pathlib.Path", "up.name == 'b'"),
    ("pathlib.Path('/a/b')", "pathlib.Path | str", "str", "up == '/a/b'"),
    ("[range(2), collections.deque([1]), {'a': 1}.keys()]", "", "", "up == [[0, 1], [1], ['a']]"),
    ("[1]", "typing.Iterable[int]", "object", "up == [1]"),
    ("nested(100)", "", "", "up == nested(100)"),
    ("{'swale:table': 'only text', 'rows': 1}", "", "", "up['rows'] == 1"),
    ("frame", "pd.DataFrame", "", "up.equals(frame)"),
    ("frame.set_index('k')", "", "pd.DataFrame | None", "up.equals(frame.set_index('k'))"),
    ("frame.iloc[[2, 0, 1]]", "", "pl.DataFrame", "up.columns == ['k', 'n'] and list(up['n']) == [3, 1, 2]"),
    ("frame.iloc[[2, 0, 1]]", "", "pa.Table", "up.column_names == ['k', 'n']"),
    ("frame.groupby('k').sum()", "", "pl.DataFrame", "sorted(up.columns) == ['k', 'n']"),
    ("pl.DataFrame({'n': []})", "", "", "isinstance(up, pl.DataFrame) and up.is_empty()"),
    ("pa.table({'n': [1]})", "pa.Table", "pd.DataFrame", "up.to_dict('list') == {'n': [1]}"),
    ("frame", "", "pl.DataFrame | pd.DataFrame", "up.shape == (3, 2)"),
    ("[frame, frame]", "", "tuple[pa.Table, pl.DataFrame]", "up[0].num_rows == up[1].height == 3"),
    (
        "{'frame': frame, 'extra': [frame]}",
        "",
        "Report",
        "up.frame.height == 3 and up.extra[0].equals(frame)",
    ),
    ("pa.table({'n': np.random.default_rng(0).random(2_500_000)})", "", "", "up.nbytes > 16 * 2**20"),
]

# The same three, and what the error says.
REFUSED = [
    ("object()", "", "", "the result of `up{}` cannot be stored: it holds a value of type `object`; return"),
    ("{'a': [np.arange(2)]}", "", "", "type `ndarray`; return its `.tolist()`"),
    ("frame['n']", "", "", "type `Series`; return its `.to_frame()`"),
    ("pl.LazyFrame()", "", "", "return its `.collect()`"),
    ("(n for n in [1])", "", "", "type `generator`; return a list"),
    ("{(1, 2): 3}", "", "", "the key of a dict must be text"),
    ("'\\ud800'", "", "", "cannot be stored"),
    ("ring()", "", "", "it contains itself"),
    ("nested(101)", "", "", "nested deeper than the limit of 100 levels"),
    ("'x' * 2**24", "", "", "over the limit of 16 MiB"),
    ("pd.DataFrame({'mixed': [1, 'a']})", "", "", "Parquet cannot hold the table"),
    ("'1'", "int", "", "the result of `up{}` does not fit its return annotation: expected `int`, got `str`"),
    ("1", "None", "", "expected `null`, got `int`"),
    ("float('nan')", "float", "", "NaN and infinity are stored as null"),
    ("frame", "pl.DataFrame", "", "expected a table of polars, got one of pandas"),
    ("{'n': 'x'}", "", "Row", "edge `up{0}` -> `down{0}`: the input does not fit parameter `up{0}`"),
    ("[{'n': 1, 'tags': [2]}]", "", "list[Row]", "expected `str`, got `int` - at `$[0].tags[0]`"),
    ("{'a': {'x': 1}, 'b': {'y': 2, 'z': 'no'}}", "", "dict[str, dict[str, int]]", '`$["b"]["z"]`'),
    ("{}", "", "Row", "missing required field `n`"),
    ("10", "", "Small", "expected `int` <= 9"),
    ("None", "", "int", "annotate it with `| None`"),
    ("frame", "", "dict", "got `Table`"),
    ("[1]", "", "pd.DataFrame", "expected `DataFrame`, got `list`"),
    ("1", "", "'Missing'", "the annotation `Missing` cannot be read"),
    ("1", "", "Missing", "the annotation `Missing` cannot be read (name 'Missing' is not defined)"),
    ("[1]", "list[Missing]", "", "the annotation `list[Missing]` cannot be read"),
    ("1", "", "pd.Missing", "the annotation `pd.Missing` cannot be read"),
    ("'1'", "", "Many[int]", "expected `array`, got `str`"),
    ("1", "Tree", "", "cannot check a `type` that contains itself"),
]


def source():
    nodes = [PRELUDE]
    for n, (made, returns, takes, test) in enumerate(ACCEPTED + REFUSED):
        test = test if n < len(ACCEPTED) else "True"
        nodes.append(f"@dag.task\ndef up{n}(){returns and ' -> ' + returns}:\n    return {made}")
        nodes.append(
            f"@dag.task\ndef down{n}(up{n}{takes and ': ' + takes}):\n    up = up{n}\n    return {test}"
        )
    return "\n".join(nodes)


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory):
    """Gives, for a case, the consumer's output or else the first error: from `execute`, and from a worker."""
    root = tmp_path_factory.mktemp("values")
    project = Project(root / "project")
    graph = project.define(source())
    with isolated(graph.file):
        result = import_file(graph.file).dag.execute(on_failure="skip_dependents")

    def run(n):
        up, down = f"up{n}", f"down{n}"
        outcome = workers.run(workers.of(graph, up))
        if not isinstance(outcome, Failed):
            outcome = workers.run(workers.of(graph, down, inputs={up: value(outcome)}))
        error = result.errors.get(up) or result.errors.get(down)
        local = str(error).partition(" failed: ")[2] or error if error else result.outputs[down]
        if isinstance(outcome, Failed):
            assert not outcome.transient, outcome.error
            return local, outcome.error
        return local, value(outcome)

    with Workers(root) as workers:
        yield run


def test_values_are_converted_to_their_annotations(both_ways):
    wrong = {case: seen for n, case in enumerate(ACCEPTED) if (seen := both_ways(n)) != (True, True)}
    assert not wrong


def test_a_value_that_cannot_pass_is_refused_with_the_same_words(both_ways):
    for n, (*case, said) in enumerate(REFUSED, len(ACCEPTED)):
        local, durable = both_ways(n)
        assert local == durable, case
        assert said.format(n) in str(local), case


def test_an_annotation_can_name_a_type_parameter_of_its_function():
    dag = swale.Dag("generic")
    dag.add_node("rows", lambda: [1, "a"])

    @dag.task
    def last[T](rows: "list[T]") -> T:  # noqa: UP037
        return rows[-1]

    assert dag.execute().outputs["last"] == "a"
