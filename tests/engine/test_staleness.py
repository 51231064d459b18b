from support.lab import asset, broken, define, ok

DAY = "20260915"


def pipeline(extract="e", aggregate="a", **keys):
    return define(
        "g",
        asset("extract", params={"command": f"echo {extract}"}),
        asset("aggregate", "extract", params={"command": f"echo {aggregate}"}, **keys),
        asset("report", "aggregate"),
        partition="daily",
    )


def stale(lab, target="g"):
    found = lab.client.assets.list(target)
    return {view.name: part.reason for view in found for part in view.partitions if part.state == "stale"}


def test_an_edit_makes_the_node_and_its_dependents_stale_and_rebuilds_nothing_unasked(lab):
    lab.run(pipeline(), DAY)
    lab.take_started()
    assert stale(lab, pipeline(retries=3, priority=2, timeout="1h", description="new")) == {}
    lab.run(pipeline(aggregate="b"), DAY)
    assert stale(lab) == {
        "aggregate": "its definition, params or code changed",
        "report": "`aggregate` is stale",
    }
    assert lab.take_started() == []
    lab.run(pipeline(aggregate="b"), DAY, rerun="stale")
    assert lab.take_started() == ["aggregate", "report"]
    assert stale(lab) == {}


def test_an_unchanged_data_version_cuts_the_rebuild_short(lab):
    lab.outcomes["extract"] = [ok(version="v1"), ok(version="v1"), ok(version="v2")]
    lab.run(pipeline(), DAY)
    lab.take_started()
    lab.run(pipeline(extract="f"), DAY, rerun="stale")
    assert lab.take_started() == ["extract"]
    assert [node.run_id[-2:] for node in lab.detail("g", DAY).nodes] == ["r1", "r0", "r0"]
    assert (lab.detail("g", DAY).state, stale(lab)) == ("complete", {})
    lab.run(pipeline(extract="g"), DAY, rerun="stale")
    assert [job.run_id[-2:] for job in lab.started] == ["r2", "r1", "r1"]


def test_an_interrupted_rebuild_still_judges_each_node_again(lab):
    lab.outcomes["extract"] = ok(version="same")
    lab.run(pipeline(), DAY)
    engine = lab.begin(pipeline(extract="f"), DAY, rerun="stale")
    lab.advance(0.5)
    lab.kill(engine)
    lab.take_started()
    lab.run(pipeline(extract="f"), DAY)
    assert lab.take_started() == ["extract"]


def test_a_result_made_from_an_older_input_is_stale(lab):
    lab.run(pipeline(), DAY)
    lab.run(pipeline(), DAY, select=("extract",), rerun="all")
    assert stale(lab) == {"aggregate": "`extract` has another result now", "report": "`aggregate` is stale"}


def test_staleness_crosses_graphs(lab):
    weekly = define("weekly", asset("total", {"asset": "g.report", "from": -1, "to": 0}), partition="daily")
    for day in "20260914", DAY:
        lab.run(pipeline(), day)
    lab.run(weekly, DAY)
    lab.run(pipeline(aggregate="b"), DAY)
    assert stale(lab, "weekly") == {"total": "`g.report` is stale in 20260914"}
    for day in "20260914", DAY:
        lab.run(pipeline(aggregate="b"), day, rerun="stale")
    assert stale(lab, "weekly") == {"total": "`g.report` has another result now"}
    lab.run(weekly, DAY, rerun="stale")
    assert stale(lab, "weekly") == {}


def test_assets_count_built_failed_and_missing_partitions(lab):
    lab.run(pipeline(), "20260910")
    lab.outcomes["aggregate"] = broken()
    lab.run(pipeline(), "20260913")
    counts = {view.name: [part.state for part in view.partitions] for view in lab.client.assets.list("g")}
    assert counts == {
        "extract": ["built", "missing", "missing", "built"],
        "aggregate": ["built", "missing", "missing", "failed"],
        "report": ["built", "missing", "missing", "missing"],
    }
    (view, *_) = lab.client.assets.list("g", limit=2)
    assert ([part.key for part in view.partitions], view.earlier) == (["20260912", "20260913"], True)
