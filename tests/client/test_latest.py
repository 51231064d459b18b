import pytest

from support.lab import asset, define
from swale import NotFound


def test_waiting_for_the_latest_run_stays_with_it_when_a_newer_one_comes(lab, monkeypatch):
    graph = define("g", asset("a"), partition="daily")
    engine = lab.begin(graph, "20260901")
    lab.advance(0.5)

    def polls(timeout):
        yield
        lab.finish(engine)
        lab.run(graph, "20260902")
        yield

    monkeypatch.setattr(lab.client.connection, "polls", polls)
    run = lab.client.runs.wait("g", "latest")
    assert (run.partition, run.state) == ("20260901", "complete")


def test_the_latest_run_of_a_mistyped_graph_is_refused_for_the_graph(lab):
    lab.run(define("orders", asset("a")))
    with pytest.raises(NotFound, match="did you mean `orders`"):
        lab.client.requests.cancel("order", "latest")
