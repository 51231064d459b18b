import pytest

from support.definitions import asset, loaded, node
from swale.definition.drawing import dot, mermaid


@pytest.fixture
def graph():
    return loaded(
        node("extract", 'produces = "raw"', 'consumes = ["h.a"]'),
        node("rows", 'checks = "raw"'),
        asset("clean", 'consumes = ["raw", { asset = "h.a", from = -6 }]', 'each = "[1]"'),
        node("end", 'after = ["clean"]', 'trigger_rule = "all_done"'),
        graph='partition = "daily"',
    )


def test_mermaid_shows_nodes_checks_and_inputs(graph):
    assert mermaid(graph).splitlines() == [
        "flowchart LR",
        '    input0[("h.a")]',
        '    n_extract["extract<br/>produces raw"]',
        '    n_rows{{"rows<br/>checks raw"}}',
        '    n_clean["clean<br/>for each item"]',
        '    n_end(["end<br/>all_done"])',
        "    input0 --> n_extract",
        "    n_extract --> n_rows",
        '    input0 -->|"-6 to 0"| n_clean',
        "    n_extract --> n_clean",
        '    n_rows -.->|"must pass"| n_clean',
        "    n_clean --> n_end",
    ]


def test_dot_shows_nodes_checks_and_inputs(graph):
    assert dot(graph).splitlines() == [
        'digraph "g" {',
        "    rankdir=LR;",
        '    "h.a" [label="h.a", shape=cylinder, style=dashed];',
        '    "extract" [label="extract\\nproduces raw", shape=box];',
        '    "rows" [label="rows\\nchecks raw", shape=hexagon];',
        '    "clean" [label="clean\\nfor each item", shape=box];',
        '    "end" [label="end\\nall_done", shape=box, style=rounded];',
        '    "h.a" -> "extract";',
        '    "extract" -> "rows";',
        '    "h.a" -> "clean" [label="-6 to 0"];',
        '    "extract" -> "clean";',
        '    "rows" -> "clean" [label="must pass", style=dashed];',
        '    "clean" -> "end";',
        "}",
    ]
