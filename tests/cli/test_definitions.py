import json
from pathlib import Path

from support.command import shell


def test_validate_reports_on_every_file(swale, local):
    bad = swale.define(shell("a", consumes=["missing"], retrys=1), name="bad")
    noted = swale.define(shell("a"), name="noted", catchup="7d")
    done = swale("validate", local, bad, noted, code=1)
    assert done.lines == ["local: 2 nodes, 1 edges", "noted: 1 nodes, 0 edges"]
    *faults, note = done.err.splitlines()
    assert len(faults) == 2
    assert all(fault.startswith("error: bad.toml:") for fault in faults)
    assert note == "note: noted.toml: `catchup` does nothing without a schedule"

    document = swale.json("validate", bad, noted, code=1)
    assert not document["valid"]
    assert [(file["valid"], len(file["faults"]), len(file["notes"])) for file in document["files"]] == [
        (False, 2, 0),
        (True, 0, 1),
    ]
    assert document["files"][0]["faults"][0].keys() == {"message", "file", "line"}


def test_a_file_that_cannot_be_read_is_a_fault(swale):
    assert swale("validate", "absent.toml", code=1).err.startswith("error: cannot read the definition: ")


def test_publishing_twice_changes_nothing_and_says_where_nodes_run(swale, local):
    first, second = swale("publish", local), swale("publish", local)
    name, verb, digest = first.out.split()
    assert (name, verb, len(digest)) == ("local:", "published", 64)
    assert second.out == f"local: unchanged {digest}\n"
    assert f"run in {swale.folder}, with " in first.err
    assert "no daemon is alive" in first.err
    assert swale("unpublish", "local").out == "local: unpublished\n"
    assert "is not published" in swale("unpublish", "local", code=1).err


def test_a_graph_is_drawn_from_its_file_or_from_the_store(swale, local):
    drawn = swale("graph", local).out
    assert drawn.startswith("flowchart LR\n")
    assert not Path(swale.store).exists()
    swale("publish", local)
    assert swale("graph", "local").out == drawn
    assert '"first" -> "second";' in swale("graph", "local", "--format", "dot").out
    assert swale.json("graph", "local")["edges"] == [["first", "second"]]


def test_the_schema_is_the_published_one(swale):
    published = Path(__file__).parents[2] / "docs/swale.schema.json"
    assert swale("schema").json == json.loads(published.read_text())
