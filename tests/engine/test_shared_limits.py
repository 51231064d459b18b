"""Pools, resources and active runs, over all the engines of a store."""

from collections import Counter

from support.lab import asset, define


def wide(name, count, node=None, **keys):
    return define(name, *(asset(f"n{n:02d}", **(node or {})) for n in range(count)), **keys)


def most_at_once(lab, seconds, count=len):
    most = 0
    for _ in range(int(seconds * 4)):
        lab.advance(0.25)
        most = max(most, count(lab.running()))
    return most


def test_a_named_pool_holds_across_daemons_and_runs(lab):
    lab.client.graphs.publish(wide("g", 6, {"pool": "warehouse"}))
    for _ in range(2):
        lab.daemon(pools={"warehouse": 2})
    lab.client.requests.start("g", [f"p{n}" for n in range(6)])
    lab.begin(wide("h", 6, {"pool": "warehouse"}), concurrency=8)
    assert most_at_once(lab, 30) == 2
    assert len(lab.started) == 42
    assert [key for key, _ in lab.store.scan("limit/") if not key.endswith("!")] == []


def test_the_last_daemon_sets_a_pools_size(lab):
    lab.client.graphs.publish(wide("g", 9, {"pool": "warehouse"}))
    lab.daemon(pools={"warehouse": 1})
    lab.daemon(pools={"warehouse": 3})
    lab.client.requests.start("g", ["none"])
    assert most_at_once(lab, 5) == 3


def test_the_default_pool_is_each_engines_own(lab):
    lab.begin(wide("g", 9), concurrency=2)
    lab.begin(wide("h", 9, {"pool": "unsized"}), concurrency=3)
    assert most_at_once(lab, 5) == 5


def test_an_engine_with_a_long_queue_lets_another_have_its_turn(lab):
    lab.daemon(pools={"warehouse": 2})
    lab.begin(wide("long", 90, {"pool": "warehouse"}))
    lab.advance(3.5)
    lab.finish(lab.begin(wide("short", 1, {"pool": "warehouse"})), within=2.5)


def test_a_dead_engines_slots_are_freed(lab):
    lab.daemon(pools={"warehouse": 1})
    lab.seconds["n00"] = 1000
    holder = lab.begin(wide("g", 1, {"pool": "warehouse"}))
    lab.advance(1)
    other = lab.begin(define("h", asset("a", pool="warehouse")))
    lab.advance(5)
    assert lab.node("h", "none", "a").reason.text == "all 1 slots of pool `warehouse` are taken"
    lab.kill(holder)
    lab.finish(other, within=4)


def test_resources_are_shared_by_a_graphs_runs(lab):
    graph = wide("g", 4, {"resources": {"memory": 4}}, resources={"memory": 9})
    engines = [lab.begin(graph, partition) for partition in ("a", "b", "c")]
    lab.advance(0.5)
    assert "of `g.memory`" in lab.node("g", "c", "n03").reason.text
    assert most_at_once(lab, 12) == 2
    assert all(engine.done for engine in engines)


def test_a_busy_pool_does_not_starve_an_idle_one(lab):
    nodes = [asset(f"a{n}", pool="a", priority=9) for n in range(100)] + [
        asset(f"b{n}", pool="b") for n in range(30)
    ]
    lab.client.graphs.publish(define("g", *nodes))
    lab.daemon(pools={"a": 20, "b": 20})
    lab.client.requests.start("g", ["none"])
    lab.advance(0.1)
    assert Counter(job.node.pool for job in lab.running()) == {"a": 20, "b": 20}
    assert {queue.pool: (queue.pending, queue.claimed) for queue in lab.client.queues.list()} == {
        "a": (80, 20), "b": (10, 20), "default": (0, 0),
    }  # fmt: skip


def test_runs_past_max_active_runs_queue_oldest_first(lab):
    graph = wide("g", 1, max_active_runs=2)
    lab.client.graphs.publish(graph)
    lab.daemon()
    lab.daemon()
    for partition in "edcba":
        lab.client.requests.start("g", [partition])
        lab.advance(0.01)
    assert Counter(lab.runs("g").values()) == {"active": 2, "queued": 3}
    assert "max_active_runs" in lab.client.why("g", "a").reasons[0]
    lab.begin(graph, "foreground")
    assert most_at_once(lab, 6) == 2
    assert [job.run.partition for job in lab.started if job.run.partition != "foreground"] == list("edcba")
    assert Counter(lab.runs("g").values()) == {"complete": 6}


def test_a_daemon_takes_only_runs_whose_pools_it_serves(lab):
    lab.client.graphs.publish(wide("g", 1, {"pool": "gpu"}))
    plain, with_gpu = lab.daemon(), lab.daemon(pools={"gpu": 4})
    lab.client.requests.start("g", ["a", "b", "c"])
    lab.advance(0.5)
    assert (plain.running, with_gpu.running) == (0, 3)


def test_daemons_share_the_work(lab):
    lab.client.graphs.publish(wide("g", 1))
    daemons = [lab.daemon() for _ in range(3)]
    lab.advance(3)
    lab.client.requests.start("g", [f"p{n}" for n in range(60)])
    lab.advance(0.9)
    assert [daemon.running for daemon in daemons] == [4, 4, 4]
