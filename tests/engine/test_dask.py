"""Pools on a real Dask cluster."""

import asyncio
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pyarrow.parquet
import pytest

import swale
from support.attempts import alive, pid_in, until
from support.cluster import DaskCluster
from support.command import Swale, shell
from support.http_server import HttpServer, Reply
from support.lab import asset, define
from swale.definition.graph import Node
from swale.definition.place import Place
from swale.engine.remote import routing, wire
from swale.operators.job import Job, RunInfo, Stopped
from swale.store import keys

TERM = 5.0
SECRET = "only-the-worker-has-this"
# Each attempt holds a lock for as long as any of its processes lives, so an overlap fails at once.
EXCLUSIVE = (
    'exec 9>lock; flock -n 9 || exit 7; echo "$WORKER" >> workers; '
    'if [ ! -e first ]; then trap "" TERM; echo $$ > first; sleep 60; fi'
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as made:
        made.start_scheduler()
        made.start_worker(4, API_TOKEN=SECRET)
        yield made


@pytest.fixture
def client(request, tmp_path, monkeypatch):
    """On a directory, unless the test asks for `store_url`."""
    on_any = "store_url" in request.fixturenames
    monkeypatch.setattr(routing, "TERM", TERM)
    monkeypatch.chdir(tmp_path)
    with swale.Client(request.getfixturevalue("store_url") if on_any else tmp_path / "store") as made:
        made.connection.open(create=True)
        yield made


@contextmanager
def daemon(client, address, **options):
    made = swale.Daemon(
        client.connection.ledger.store, pools={"far": 8}, clusters={"far": address}, **options
    )
    thread = threading.Thread(target=made.run)
    thread.start()
    try:
        yield made
    finally:
        made.stop()
        made.stop()
        thread.join()


def far(name, command, *consumes, **more):
    return asset(name, *consumes, pool="far", params={"command": command}, **more)


def start(client, *nodes, name="g"):
    client.graphs.publish(define(name, *nodes))
    client.requests.start(name, ["none"])


def settled(client, name="g"):
    until(lambda: [run for run in client.runs.list(name) if run.settled], "the run to settle")
    return {node.name: node for node in client.runs.get(name, "none").nodes}


def log_of(client, node, name="g"):
    return (
        b"".join(data for _, data in client.logs.stream(name, "none", node))
        if client.runs.list(name)
        else b""
    )


def record_of(client, node):
    return client.connection.ledger.nodes(keys.run_path("g", "none"))[node]


def reason_of(client, node):
    return client.runs.list("g") and client.why("g", "none", node).nodes[0].reason.text


def states(node):
    return [attempt.state for attempt in node.attempts]


def test_each_operator_runs_in_the_worker_with_its_environment_and_its_masking(client, cluster, tmp_path):
    (tmp_path / "there").touch()
    with HttpServer(Reply(body={"rows": 3})) as server, daemon(client, cluster.address):
        start(
            client,
            far("shell", 'echo "key $API_TOKEN" >&2; head -c 3000000 /dev/zero >&2; echo "$WORKER"'),
            asset("home", "shell", params={"command": 'echo "[{{ upstream.shell }}, ${WORKER:-0}]"'}),
            asset("program", pool="far", operator="subprocess", params={"argv": ["printenv", "API_TOKEN"]}),
            asset("http", pool="far", operator="http", params={"url": server.url + "/{{ env.WORKER }}"}),
            asset(
                "object", pool="far", operator="object_exists", params={"url": (tmp_path / "there").as_uri()}
            ),
            far("mapped", "echo $(({{ item }} * 2))", each="[1, 2, 3, 4, 5, 6]"),
            far("broken", 'echo "bad $API_TOKEN" >&2; exit 4'),
            far("slow", "echo $$ > slow; sleep 60", timeout="200ms"),
        )
        nodes = settled(client)
    worker = cluster.workers[0].pid
    assert {name for name, node in nodes.items() if node.state != "succeeded"} == {"broken", "slow"}
    assert client.output("g", "none", "home") == [worker, 0]
    logged = log_of(client, "shell")
    assert (b"key ***\n" in logged, logged.count(0)) == (True, 3_000_000)
    assert client.output("g", "none", "program").strip() == "***"
    assert client.output("g", "none", "program", raw=True).strip() == SECRET
    assert [request.path for request in server.requests] == [f"/{worker}"]
    assert client.output("g", "none", "mapped") == [2, 4, 6, 8, 10, 12]
    assert "exited with 4: bad ***" in nodes["broken"].error
    assert "did not exit within 0.2s" in nodes["slow"].error
    assert not alive(pid_in(tmp_path / "slow"))
    until(lambda: not list(cluster.temporary.glob("swale-*")), "the worker to clear up")


def test_tables_and_logs_go_to_every_kind_of_store_and_back(store_url, client, cluster, tmp_path):
    (tmp_path / "pipeline.py").write_text(
        "import os, pyarrow, swale\n"
        "dag = swale.Dag('g')\n"
        "@dag.asset(pool='far')\n"
        "def made():\n"
        "    print('in', os.environ['WORKER'])\n"
        "    return pyarrow.table({'noise': [os.urandom(1000) for _ in range(5000)]})\n"
        "@dag.asset(pool='far')\n"
        "def read(made: pyarrow.Table):\n"
        "    return [made.num_rows, made['noise'][-1].as_py().hex()]\n"
        "dag.add_node('size', operator='shell', pool='far', after=['made'], params={'command':\n"
        "    'head -c 3000000 /dev/zero >&2; wc -c < {{ upstream.made.path }}'})\n"
    )
    client.graphs.publish(tmp_path / "pipeline.py")
    with daemon(client, cluster.address):
        client.requests.start("g", ["none"])
        assert [node.error for node in settled(client).values()] == [None] * 3
    path = client.output("g", "none", "made")["path"]
    stored = pyarrow.parquet.read_table(path)
    assert client.output("g", "none", "size") == os.path.getsize(path)
    assert log_of(client, "size").count(0) == 3_000_000
    assert client.output("g", "none", "read") == [5000, stored["noise"][-1].as_py().hex()]
    assert log_of(client, "made").endswith(b"in %d\n" % cluster.workers[0].pid)


def test_a_worker_is_sent_the_inputs_of_a_mapped_node_once(client, cluster, monkeypatch):
    sent, send = [], wire.Wire.send
    monkeypatch.setattr(wire.Wire, "send", lambda self, message: (sent.append(message), send(self, message)))
    large = asset("large", params={"command": """printf '["%0200000d", 7]' 0"""})
    command = 'echo "[{{ item }}, {{ upstream.large.1 }}, $(wc -c < "$SWALE_INPUTS_FILE")]"'
    with daemon(client, cluster.address):
        start(client, large, far("mapped", command, "large", each=str(list(range(20)))))
        assert settled(client)["mapped"].error is None
    assert client.output("g", "none", "mapped") == [[item, 7, 200_016] for item in range(20)]
    assert len(b"".join(map(pickle.dumps, sent))) < 2 * 200_000


def test_a_further_stop_kills_what_is_cleaning_up_on_a_worker(client, cluster, tmp_path):
    command = "trap 'sleep 0.2; touch told; sleep 8; touch survived' TERM; echo $$ > pid; sleep 60"
    with daemon(client, cluster.address, grace=0) as running:
        start(client, far("a", command))
        pid_in(tmp_path / "pid")
        running.stop()
        until((tmp_path / "told").exists)
    assert not (tmp_path / "survived").exists()
    assert states(client.runs.node("g", "none", "a")) == ["interrupted"]


def test_a_log_is_live_and_a_cancel_or_a_stop_ends_the_processes(store_url, client, cluster, tmp_path):
    with daemon(client, cluster.address):
        for name in "g", "h":
            start(client, far("a", f"echo $$ > {name}; echo begun >&2; sleep 60"), name=name)
        until(lambda: b"begun" in log_of(client, "a"), "the log")
        cancelled, stopped = pid_in(tmp_path / "g"), pid_in(tmp_path / "h")
        client.requests.cancel("g", "none")
        assert settled(client)["a"].state == "cancelled"
        assert (alive(cancelled), alive(stopped)) == (False, True)
    assert not alive(stopped)
    assert states(client.runs.node("h", "none", "a")) == ["interrupted"]


def test_the_attempt_of_a_killed_daemon_ends_before_its_successor_starts_another(client, cluster, tmp_path):
    program = (
        "import swale, swale.engine.remote.routing as routing\n"
        f"routing.TERM = {TERM}\n"
        f"swale.Daemon('store', pools={{'far': 1}}, clusters={{'far': '{cluster.address}'}}).run()\n"
    )
    start(client, far("a", EXCLUSIVE))
    with subprocess.Popen([sys.executable, "-c", program]) as doomed:
        try:
            first = pid_in(tmp_path / "first")
        finally:
            doomed.kill()
    with daemon(client, cluster.address):
        until(lambda: "processes of its interrupted" in client.runs.node("g", "none", "a").reason.text)
        assert states(settled(client)["a"]) == ["interrupted", "succeeded"]
    assert not alive(first)
    assert not list((tmp_path / "store/scratch/remote").iterdir())


def test_an_attempt_ends_before_a_lease_that_is_not_extended(client, cluster, tmp_path):
    node = Node("a", "shell", "", {"command": EXCLUSIVE}, pool="far")
    job = Job(RunInfo("g", "none", Place(None, str(tmp_path), sys.executable)), node, "r", 1, "k", "a", "a/1")

    async def main():
        store, ended = client.connection.ledger.store, asyncio.get_running_loop().create_future()
        executor = routing.RoutingExecutor(store, "e", swale.OperatorSet.builtin(), {"far": cluster.address})
        executor.start(job, lambda _, outcome: ended.set_result(outcome))
        while not (tmp_path / "first").exists():
            executor.extend(3.5)
            lease_end = time.monotonic() + 3.5
            await asyncio.sleep(0.05)
        await asyncio.wait([ended], timeout=lease_end - time.monotonic())
        assert not alive(pid_in(tmp_path / "first"))
        outcome = await ended
        await executor.close()
        return outcome

    outcome = asyncio.run(main())
    assert isinstance(outcome, Stopped)
    assert not outcome.lost


def test_a_cluster_that_is_absent_or_loses_parts_spends_no_retry_and_repeats_nothing(
    client, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "swale")
    command = 'exec 9>lock; flock -n 9 || exit 7; echo "$WORKER" >> workers; [ -e enough ] || sleep 60'

    def attempts_on(count):
        path = tmp_path / "workers"
        until(lambda: path.exists() and len(path.read_text().split()) >= count, f"attempt {count}")
        return list(map(int, path.read_text().split()))

    with DaskCluster(tmp_path) as cluster, daemon(client, cluster.address):
        start(client, far("a", command), asset("home"))
        until(lambda: f"cannot reach the Dask scheduler {cluster.address}" in caplog.text)
        until(lambda: reason_of(client, "a") == f"waiting to reach the Dask scheduler {cluster.address}")
        cluster.start_scheduler()
        until(lambda: reason_of(client, "a") == f"waiting for a worker of the Dask cluster {cluster.address}")
        assert b"waiting for a worker" in log_of(client, "a")
        cluster.start_worker()
        cluster.start_worker()
        assert client.runs.node("g", "none", "home").state == "succeeded"

        # Dask gives a dead worker's task to another at once. That must not be a second attempt.
        [first] = attempts_on(1)
        until(lambda: reason_of(client, "a") == "an attempt is live")
        assert (record_of(client, "a").last.serial, record_of(client, "a").deaths) == (1, 0)
        os.kill(first, signal.SIGKILL)
        _, second = attempts_on(2)
        assert second != first
        assert (record_of(client, "a").last.serial, record_of(client, "a").deaths) == (2, 1)

        cluster.scheduler.kill()
        cluster.scheduler.wait()
        cluster.start_scheduler()
        third = cluster.start_worker().pid
        until(lambda: record_of(client, "a").last.serial == 3)
        assert record_of(client, "a").deaths == 0
        assert attempts_on(3) == [first, second, third]
        client.requests.cancel("g", "none")
        node = settled(client)["a"]
    assert states(node) == ["interrupted", "interrupted", "cancelled"]
    assert "was lost" in node.attempts[0].error
    assert record_of(client, "a").failures == 0
    assert caplog.text.count("cannot reach") == 2


def test_a_daemon_stops_at_once_while_its_attempts_wait_for_a_scheduler(client, tmp_path):
    with daemon(client, DaskCluster(tmp_path).address, grace=3600) as running:
        start(client, far("a", "true"))
        until(lambda: client.runs.list("g") and client.runs.node("g", "none", "a").state == "running")
        running.stop()
        until(lambda: not client.engines(), "the daemon to stop")
    record = record_of(client, "a")
    assert (record.last.state, record.failures, record.deaths) == ("interrupted", 0, 0)


def test_status_says_what_an_attempt_or_a_member_waits_for(tmp_path):
    address = DaskCluster(tmp_path).address
    with Swale(tmp_path) as typed:
        typed("publish", typed.define(shell("a", pool="far"), shell("m", pool="far", each="[1]")))
        typed("start", "g", "none")
        reason = f"waiting to reach the Dask scheduler {address}"
        running = typed.start("daemon", "--pool", f"far=2@{address}").says("cannot reach")
        until(lambda: typed("status", "g", "none").out.count(reason) == 2)
        assert f"m: running: member 0 is {reason}" in typed("why", "g", "none").out
        running.stop()
        assert "Dask" not in typed("why", "g", "none").out


def test_a_worker_with_another_swale_says_so(client, cluster, monkeypatch):
    theirs = swale.__version__
    monkeypatch.setattr(swale, "__version__", "99.0")
    with daemon(client, cluster.address):
        start(client, far("a", "true"))
        error = settled(client)["a"].error
    assert f"it has swale {theirs}, and the daemon has 99.0; install swale 99.0 on each worker" in error


@pytest.mark.parametrize(
    ("clusters", "message"),
    [
        ({"other": "tcp://127.0.0.1:8786"}, "pool `other` has a cluster and no size"),
        ({"far": "127.0.0.1:8786"}, "is not an address such as"),
        ({"far": "tcp://127.0.0.1"}, "is not an address such as"),
        ({"far": "tcp://127.0.0.1:99999"}, "is not an address such as"),
    ],
)
def test_a_cluster_that_could_never_work_is_refused_before_a_store_is_made(tmp_path, clusters, message):
    with pytest.raises(swale.UserError, match=message):
        swale.Daemon(tmp_path / "store", pools={"far": 1}, clusters=clusters)
    assert not (tmp_path / "store").exists()


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    for module in "routing", "cluster":
        monkeypatch.delitem(sys.modules, f"swale.engine.remote.{module}")
    with pytest.raises(swale.errors.MissingExtra, match="needs the `dask` extra"):
        swale.Daemon(tmp_path / "store", pools={"far": 1}, clusters={"far": "tcp://127.0.0.1:8786"})
