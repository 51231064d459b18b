import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from support.definitions import asset, definition, node
from swale.definition.drawing import dot, mermaid
from swale.definition.graph import Graph
from swale.definition.keys import GraphKeys, NodeKeys
from swale.definition.notes import notes
from swale.errors import DefinitionError
from swale.loading import load_str

WORDS = [
    "",
    "a",
    "b",
    "g.a",
    "h.a",
    "A b",
    "daily",
    "5m",
    "mon",
    "22:00",
    "all_done",
    "any",
    "\\u0000",
    "@daily",
]
TEMPLATES = ["{{ item }}", "{{ upstream.a }}", "{{ params.a }}", "{{", "upstream.h.a > 1"]
SCALARS = [f'"{text}"' for text in WORDS + TEMPLATES]
SCALARS += [
    "0",
    "-1",
    "3",
    "1e400",
    "0.5",
    "true",
    "9" * 30,
    "2026-01-01",
    "0001-01-01T00:00:00Z",
    "07:00:00",
]
INNER_KEYS = ["a", "asset", "from", "to", "days", "start", "end", "command", '""']

VALUES = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(INNER_KEYS), inner, max_size=3).map(
            lambda table: "{" + ", ".join(f"{key} = {value}" for key, value in table.items()) + "}"
        )
    ),
    max_leaves=5,
)


def lines_of(keys):
    return st.dictionaries(st.sampled_from(keys.__struct_fields__), VALUES, max_size=2)


def changed(text, changes):
    kept = [line for line in text.splitlines() if line.replace(".", " ").split(" ")[0] not in changes]
    return "\n".join([*kept, *(f"{key} = {value}" for key, value in changes.items())])


@settings(max_examples=400)
@given(lines_of(GraphKeys), lines_of(NodeKeys), lines_of(NodeKeys))
def test_any_values_give_located_faults_or_a_graph_that_can_be_stored(graph, first, second):
    head = changed('[graph]\nname = "g"\npartition = "daily"', graph)
    text = "\n".join([head, changed(asset("a"), first), changed(node("b"), second)])
    try:
        made = load_str(text)
    except DefinitionError as error:
        assert len(str(error).splitlines()) == len(error.faults) > 0
        assert all(1 <= fault.line <= text.count("\n") + 1 for fault in error.faults)
    else:
        assert msgspec.json.decode(msgspec.json.encode(made), type=Graph) == made
        assert all(each.name in drawing(made) for each in made.nodes for drawing in (dot, mermaid))
        assert all("\n" not in note for note in notes(made))


@settings(max_examples=300)
@given(st.data())
def test_a_slip_of_the_keyboard_gives_a_graph_or_faults(data):
    text = definition(
        asset("a"), asset("b", 'consumes = ["a", { asset = "h.a" }]', command="{{ upstream.a }}")
    )
    at = data.draw(st.integers(0, len(text)))
    slip = data.draw(st.text("[]{}=,.\"'#\\ \n\r1a", max_size=2))
    try:
        assert load_str(text[:at] + slip + text[at + data.draw(st.integers(0, 3)) :]).nodes
    except DefinitionError as error:
        assert len(str(error).splitlines()) == len(error.faults) > 0
