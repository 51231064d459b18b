import json
from datetime import datetime

import pytest

from swale.definition.graph import Node
from swale.definition.place import Place
from swale.definition.templates import render_text
from swale.flow.references import Unresolved
from swale.operators.job import Job, RunInfo
from swale.operators.scope import scope_of
from swale.periods.interval import Interval

PLACE = Place(None, "/", "/python")
DAY = Interval(
    datetime.fromisoformat("2026-03-08T00:00-05:00"), datetime.fromisoformat("2026-03-09T00:00-04:00")
)
RUN = RunInfo("g", "20260308", PLACE, {"n": 5}, DAY, datetime.fromisoformat("2026-03-09T02:00-04:00"))


def render(text, run=RUN, **fields):
    job = Job(run, Node("load", "shell", ""), "g-20260308-load-r0", 2, "key", "task", "name", **fields)
    return render_text(text, scope_of(job, {"NAME": "value"}))


@pytest.mark.parametrize(
    ("reference", "text"),
    [
        ("partition", "20260308"),
        ("run.id", "g-20260308-load-r0"),
        ("run.attempt", "2"),
        ("run.scheduled_for", "2026-03-09T06:00:00Z"),
        ("env.NAME", "value"),
        ("params.n", "5"),
        ("item.region", "eu"),
        ("interval.start", "2026-03-08T00:00:00-05:00"),
        ("interval.end", "2026-03-09T00:00:00-04:00"),
        ("interval.start_utc", "2026-03-08T05:00:00Z"),
        ("interval.end_utc", "2026-03-09T04:00:00Z"),
        ("interval.date", "2026-03-08"),
        ("upstream.extract.rows", "3"),
        ("upstream.other.asset.0", "7"),
    ],
)
def test_each_reference_has_its_value(reference, text):
    inputs = {"extract": b'{"rows":3}', "other.asset": b"[7]", "unread": b"never decoded"}
    assert render(f"{{{{ {reference} }}}}", inputs=inputs, item=b'{"region":"eu"}') == text


@pytest.mark.parametrize("reference", ["interval.date", "item", "run.scheduled_for"])
def test_what_a_job_lacks_has_no_value(reference):
    with pytest.raises(Unresolved, match="has no value"):
        render(f"{{{{ {reference} }}}}", RunInfo("g", "none", PLACE))


def test_the_summary_lists_the_upstreams_of_the_run_with_their_errors():
    summary = render(
        "{{ run.summary }}",
        inputs={"good": b"1", "idle": b"null", "other.asset": b"1"},
        upstreams={"bad": ("failed", "no"), "idle": ("skipped", None)},
    )
    assert summary.startswith('{"graph":"g","node":"load","partition":"20260308","upstreams":{"bad":')
    assert json.loads(summary)["upstreams"] == {
        "bad": {"error": "no", "status": "failed"},
        "good": {"status": "succeeded"},
        "idle": {"status": "skipped"},
    }


def test_a_path_into_a_skipped_input_is_null_and_into_an_empty_output_an_error():
    fields = {"inputs": {"idle": b"null", "quiet": b"null"}, "upstreams": {"idle": ("skipped", None)}}
    assert render("{{ upstream.idle.rows }}", **fields) == "null"
    with pytest.raises(Unresolved, match="path `rows` is absent"):
        render("{{ upstream.quiet.rows }}", **fields)


def test_a_reference_to_text_that_was_too_long_says_so():
    with pytest.raises(Unresolved, match="upstream `chatty` printed text that was too long to keep"):
        render("{{ upstream.chatty }}", inputs={"chatty": b"null"}, overlong=("chatty",))
