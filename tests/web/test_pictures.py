import re
from datetime import UTC, datetime, timedelta
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from swale.client.timeline import Span
from swale.client.views import AttemptView
from swale.web.pictures.axis import Axis
from swale.web.pictures.layers import HEIGHT, draw, levels

NAMES = list("abcdefghijkl")
graphs = st.dictionaries(st.sampled_from(NAMES), st.lists(st.sampled_from(NAMES), max_size=4), min_size=1)


@given(graphs)
def test_boxes_never_overlap_and_no_edge_runs_through_one(upstreams):
    drawing = draw(upstreams)
    boxes = {box.name: box for box in drawing.boxes}
    assert boxes.keys() == upstreams.keys()
    for box in drawing.boxes:
        assert 0 < box.x < box.x + box.width < drawing.width and 0 < box.y < drawing.height - HEIGHT
    assert all(
        one.x != other.x or abs(one.y - other.y) > HEIGHT for one, other in combinations(drawing.boxes, 2)
    )
    for edge in drawing.edges:
        *lanes, _ = re.findall(r"(\d+) (\d+)H", edge.path)
        for x, y in lanes:
            assert not any(box.x == int(x) + 6 and 0 <= int(y) - box.y <= HEIGHT for box in drawing.boxes)


@given(graphs)
def test_every_edge_of_a_graph_without_cycles_is_drawn_from_left_to_right(upstreams):
    acyclic = {
        name: [each for each in above if each < name and each in upstreams]
        for name, above in upstreams.items()
    }
    drawing = draw(acyclic)
    x = {box.name: box.x for box in drawing.boxes}
    assert {edge[:2] for edge in drawing.edges} == {
        (each, name) for name in acyclic for each in acyclic[name]
    }
    assert all(x[edge.source] < x[edge.target] for edge in drawing.edges)


def test_a_long_chain_has_its_levels_whatever_its_order():
    chain = {str(i): [str(i - 1)] for i in reversed(range(20_000))}
    assert levels(chain)["19999"] == 19_999


def test_the_wait_for_a_rerun_does_not_squeeze_the_attempts_out_of_sight():
    night = datetime(2026, 9, 16, 2, tzinfo=UTC)
    times = [(night + timedelta(hours=hours), night + timedelta(hours=hours, seconds=30)) for hours in (0, 7)]
    attempts = [AttemptView(1, 1, "id", "failed", *each, None) for each in times]
    axis = Axis([Span("a", "failed", night, times[1][1], True, attempts)], night + timedelta(days=1))
    (first, first_width), (second, second_width) = (axis.bar(*each, "failed") for each in times)
    ((cut, idle),) = axis.breaks
    assert min(first_width, second_width) > 45 and first + first_width < cut < second
    assert idle == 7 * 3600 - 30
