"""Real daemons: stopped, killed, frozen, and cut off from their store."""

import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

import swale
from support.command import SWALE
from support.lab import asset, toml
from support.store_processes import eventually

PARTITIONS = int(os.environ.get("SWALE_PARTITIONS", "300"))


def publish(site, command, name="g", node=None, **keys):
    site.write(f"{name}.toml", toml(name, asset("a", params={"command": command}, **(node or {})), **keys))
    site("publish", f"{name}.toml")


def states(client, graph="g"):
    return {run.partition: run.state for run in client.runs.list(graph, limit=100_000)}


def attempts(client, partition, graph="g"):
    return [attempt.state for attempt in client.runs.node(graph, partition, "a").attempts]


def test_on_sigterm_running_attempts_get_the_grace_and_the_rest_are_interrupted(site):
    publish(site, "touch began-$SWALE_PARTITION; until [ -e go-$SWALE_PARTITION ]; do sleep 0.02; done")
    daemon = site.start("daemon", "--grace", "3s", "--concurrency", "2")
    with swale.Client(site.store) as client:
        client.requests.start("g", ["a_quick", "b_slow", "c_queued"])
        eventually(lambda: len(list(site.folder.glob("began-*"))) == 2)
        daemon.process.terminate()
        daemon.says("stopping")
        site.write("go-a_quick", "")
        daemon.finish()
        assert [attempts(client, name) for name in ("a_quick", "b_slow", "c_queued")] == [
            ["succeeded"],
            ["interrupted"],
            [],
        ]
        assert (site.processes(), client.engines()) == ({}, [])
        for name in "go-b_slow", "go-c_queued":
            site.write(name, "")
        site.start("daemon")
        eventually(lambda: set(states(client).values()) == {"complete"})


def test_a_daemon_outlives_a_full_disk_and_says_that_it_is_unhealthy(site, small_disk):
    site.store = str(small_disk / "store")
    fill = f"echo ran >> ran; cat /dev/zero > {small_disk}/ballast 2> /dev/null"
    publish(site, f"{fill}; echo [$(seq -s, 100000)]")
    daemon = site.start("daemon")
    with swale.Client(site.store) as client:
        client.requests.start("g", ["none"])
        daemon.says("unhealthy")
        (small_disk / "ballast").unlink()
        eventually(lambda: states(client) == {"none": "complete"})
    assert site.read("ran") == "ran\n"
    assert daemon.process.poll() is None


def test_as_pid_1_a_daemon_reaps_the_children_that_it_adopts(site):
    alone = [shutil.which("unshare") or "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a PID namespace")
    publish(site, "for i in 1 2 3; do (true &) ; done")
    publish(site, "cat /proc/[0-9]*/stat | grep -c ') Z 1 ' || true", "zombies")
    site.start("daemon", program=(*alone, *SWALE))
    with swale.Client(site.store) as client:
        client.requests.start("g", [f"p{n}" for n in range(10)])
        eventually(lambda: list(states(client).values()) == ["complete"] * 10)
        looks = iter(range(10_000))

        def no_zombie_is_left():
            partition = f"p{next(looks)}"
            client.requests.wait(client.requests.start("zombies", [partition]).id)
            client.runs.wait("zombies", partition)
            return client.output("zombies", partition, "a") == 0

        eventually(no_zombie_is_left, 20)


def test_three_daemons_killed_at_random_make_each_occurrence_one_run_or_one_stored_miss(site):
    publish(site, "sleep 0.2", schedule="* * * * * *")
    chance = random.Random(3)
    daemons = [site.start("daemon") for _ in range(3)]
    with swale.Client(site.store) as client:
        eventually(lambda: states(client))
        for turn in range(14):
            time.sleep(chance.uniform(0, 0.9))
            victims = range(3) if turn == 7 else [chance.randrange(3)]
            for victim in victims:
                daemons[victim].process.kill()
                daemons[victim].process.wait()
            time.sleep(2.5 * (turn == 7))
            for victim in victims:
                daemons[victim] = site.start("daemon")
        end = client.schedules.pause("g").next_trigger_at.timestamp()
        eventually(lambda: set(states(client).values()) == {"complete"})
        runs, misses = client.runs.list("g", limit=1000), client.schedules.misses("g", found=True)
        seconds = [int(run.scheduled_for.timestamp()) for run in runs]
        seconds += [int(miss.first.timestamp()) + n for miss in misses for n in range(miss.count)]
        assert sorted(seconds) == list(range(min(seconds), int(end)))
        assert misses
        assert all(attempts(client, run.partition).count("succeeded") == 1 for run in runs)


@pytest.mark.timeout(180 + PARTITIONS // 5)
def test_on_postgresql_each_node_has_one_success_while_daemons_die_and_the_database_restarts(
    site, new_location, postgres
):
    site.store = new_location("postgresql")
    publish(site, "echo $PPID >> by; sleep 0.05", node={"pool": "warehouse"})

    def start():
        return site.start("daemon", "--pool", "warehouse=6")

    daemons = [start() for _ in range(3)]
    with swale.Client(site.store) as client:
        eventually(lambda: len(client.engines()) == 3)
        client.requests.start("g", [f"p{n}" for n in range(PARTITIONS)])

        def done():
            return client.graphs.get("g").counts["complete"]

        for step in range(1, 5):
            eventually(lambda step=step: done() >= PARTITIONS * step // 6, 120)
            if step == 2:
                postgres.stop(signal.SIGQUIT)
                postgres.start()
            else:
                daemons.pop(0).process.kill()
                daemons.append(start().says("started on"))
        eventually(lambda: done() == PARTITIONS, 120)
        tally = Counter(attempts(client, f"p{n}").count("succeeded") for n in range(PARTITIONS))
    assert tally == {1: PARTITIONS}
    assert len(set(site.read("by").split())) > 1
    assert all(daemon.process.poll() is None for daemon in daemons)
    assert all(postgres.password not in daemon.err for daemon in daemons)


@pytest.mark.parametrize("kind", ["postgresql", "s3"])
def test_a_frozen_daemon_is_replaced_and_on_waking_commits_nothing(site, new_location, kind):
    site.store = new_location(kind)
    publish(site, "echo $$ >> began; echo $PPID; [ -e go ] || exec sleep 600")
    frozen = site.start("daemon")
    with swale.Client(site.store) as client:
        site("start", "g", "none")
        child = int(eventually(lambda: site.read("began")))
        site.write("go", "")
        frozen.process.send_signal(signal.SIGSTOP)
        successor = site.start("daemon", "--retention", "1s")
        eventually(lambda: len(site.read("began").split()) == 2)
        assert child not in site.processes()
        eventually(lambda: client.runs.summary("g", "none").expired)
        frozen.process.send_signal(signal.SIGCONT)
        eventually(lambda: any(word in frozen.err for word in ("afresh", "standing by", "lapsed")))
        successor.stop()
        site("start", "g", "later", "--follow")
        assert client.runs.summary("g", "none").expired
        assert client.output("g", "none", "a") == successor.process.pid
        eventually(lambda: states(client).get("later") == "complete")
        assert client.output("g", "later", "a") == frozen.process.pid


def test_on_a_bucket_a_second_run_is_refused_with_the_holders_name(site, new_location):
    site.store = new_location("s3")
    publish(site, "true")
    daemon = site.start("daemon")
    daemon.says("adopted")
    refusal = site("run", "g.toml", code=1).err
    assert str(daemon.process.pid) in refusal and "swale start" in refusal
