import pytest

import swale
from benchmarks import big_store


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(big_store, "CACHE", tmp_path / "cache")


def test_it_holds_the_attempts_that_it_says(tmp_path):
    store = big_store.build(tmp_path / "store", 4000)

    with swale.Client(store.path) as client:
        states = [
            attempt.state
            for graph in store.graphs
            for run in client.runs.list(graph, limit=10_000)
            for node in client.runs.get(graph, run.partition).nodes
            for attempt in node.attempts
        ]
        assert len(states) == store.attempts >= 4000
        assert sum(queue.done for queue in client.queues.list()) == states.count("succeeded")
        assert states.count("failed") > sum(queue.dead for queue in client.queues.list()) > 0
        assert all(graph.definition and graph.next_firing for graph in client.graphs.list())


def test_an_engine_goes_on_from_its_records_and_leaves_the_next_copy_untouched(tmp_path):
    store = big_store.build(tmp_path / "first", 1)

    with swale.Client(store.path) as client:
        result = client.run(f"{store.definitions}/{store.graph}.toml", store.failed)
        nodes = client.runs.get(store.graph, store.failed).nodes
    assert (result.run.state, result.changed) == ("complete", [])
    assert {node.name: node.run_id[-2:] for node in nodes if node.name in ("step_1", store.node)} == {
        "step_1": "r0",
        store.node: "r1",
    }

    again = big_store.build(tmp_path / "second", 1)
    with swale.Client(again.path) as client:
        assert again.backfill == store.backfill
        assert client.runs.summary(again.graph, again.failed).failed_node == again.node
