import pytest

from support.lab import asset, broken, define, task
from swale.errors import NotFound


def critical(lab):
    return [span.node for span in lab.client.nodes.timeline(lab.detail("g")) if span.critical]


def test_the_critical_path_follows_the_upstream_that_ended_last(lab):
    lab.seconds |= {"slow": 9, "long_leaf": 8}
    nodes = asset("quick", "start"), asset("slow", "start"), asset("long_leaf", "quick")
    lab.run(define("g", asset("start"), *nodes, asset("join", "quick", "slow")))
    assert critical(lab) == ["start", "slow", "join"]


def test_the_critical_path_passes_through_a_node_that_was_blocked(lab):
    lab.outcomes["a"] = broken()
    lab.seconds |= {"slow": 3, "alarm": 9}
    nodes = asset("a"), asset("slow"), asset("b", "a", "slow"), asset("c", "b")
    lab.run(define("g", *nodes, task("alarm", "c", trigger_rule="one_failed")))
    assert critical(lab) == ["a", "alarm"]


def test_the_critical_path_of_a_live_run_ends_at_what_is_running(lab):
    lab.seconds["b"] = 100
    lab.begin(define("g", asset("a"), asset("b", "a"), asset("c", "a"), asset("d", "b")))
    lab.advance(10)
    assert critical(lab) == ["a", "b"]


def test_lineage_follows_an_asset_both_ways_across_graphs_and_no_further(lab):
    yesterday = {"asset": "mid.m", "from": -1, "to": -1}
    for graph in (
        define("raw", asset("r"), asset("sibling", "r"), partition="daily"),
        define("mid", asset("m", "raw.r", yesterday), partition="daily", start="2026-01-01"),
        define("top", asset("t", "mid.m", "other"), asset("other"), partition="daily"),
    ):
        lab.client.graphs.publish(graph)
    assert {entry.key: entry.upstreams for entry in lab.client.lineage.list("mid.m")} == {
        "mid.m": ["raw.r", "mid.m"],
        "raw.r": [],
        "top.t": ["top.other", "mid.m"],
    }
    with pytest.raises(NotFound, match=r"did you mean `raw\.sibling`"):
        lab.client.lineage.list("raw.siblin")
