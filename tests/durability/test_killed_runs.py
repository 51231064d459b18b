"""`swale run` with real processes: killed, signalled, out of room, and side by side."""

import itertools
import os
import random
import signal
from collections import defaultdict
from contextlib import suppress

import pytest

import swale
from support.lab import asset, toml
from support.store_processes import eventually

KILLS = int(os.environ.get("SWALE_KILLS", "12"))

# Each attempt leaves marks of its own for as long as it lives, and half of them ignore SIGTERM.
TICKING = """
[ $(($$ % 2)) = 0 ] && trap '' TERM
for i in 1 2 3 4 5 6; do echo "$SWALE_PARTITION $SWALE_NODE${SWALE_ITEM-} $$" >> marks; sleep 0.06; done
"""
IN_PYTHON = """
import os, time

def tick(ctx):
    for _ in range(6):
        with open("marks", "a") as marks:
            print(ctx.partition, "python", f"{os.getpid()}.{ctx.attempt}", file=marks)
        time.sleep(0.06)
"""


def shell(name, command, *consumes, **keys):
    return asset(name, *consumes, params={"command": command}, **keys)


def marks(site, partition):
    """For each node or member, the attempts that left its marks, in the order of the marks."""
    found = defaultdict(list)
    for line in site.read("marks").splitlines():
        if line.startswith(f"{partition} "):
            found[line.split()[1]].append(line.split()[2])
    return found


def recorded(client, partition):
    nodes = client.runs.get("g", partition).nodes
    members = enumerate(client.runs.members("g", partition, "mapped"))
    return {node.name for node in nodes if node.state == "succeeded"} | {
        f"mapped{index}" for index, member in members if member.state == "succeeded"
    }


@pytest.mark.timeout(120 + 3 * KILLS)
def test_whenever_it_is_killed_the_next_run_completes_repeats_no_success_and_overlaps_nothing(site):
    site.write("steps.py", IN_PYTHON)
    nodes = [
        shell("a", TICKING),
        shell("b", TICKING, "a"),
        shell("mapped", TICKING, "a", each="[0, 1]"),
        asset("python", "a", operator="python", params={"call": "steps:tick"}),
        shell("z", TICKING, "b", "mapped", "python"),
    ]
    site.write("g.toml", toml("g", *nodes))
    chance, kills = random.Random(1), 0
    with swale.Client(site.store) as client:
        for partition in (f"p{n}" for n in itertools.count()):
            done = {}
            for _ in range(min(chance.randint(1, 5), KILLS - kills)):
                seen = len(site.read("marks").splitlines()) + chance.randint(1, 14)
                earlier = {pid for pids in marks(site, partition).values() for pid in pids}
                engine = site.start("run", "g.toml", "--partition", partition).process

                def has_live_attempt(partition=partition, earlier=earlier, seen=seen):
                    own = {pid for pids in marks(site, partition).values() for pid in pids} - earlier
                    return own and len(site.read("marks").splitlines()) >= seen

                eventually(lambda engine=engine: has_live_attempt() or engine.poll() is not None)
                if engine.poll() is not None:
                    break
                engine.send_signal(signal.SIGSTOP)
                if chance.random() < 0.4:
                    for pid, command in site.processes().items():
                        if "guardian" in command and f" {engine.pid} " in command:
                            with suppress(ProcessLookupError):
                                os.kill(pid, signal.SIGKILL)
                engine.kill()
                engine.wait()
                kills += any(node.state == "ready" for node in client.runs.get("g", partition).nodes)
                done = {
                    name: set(marks(site, partition)[name]) for name in recorded(client, partition)
                } | done

            assert site("run", "g.toml", "--partition", partition).lines[-1] == f"g/{partition}: complete"
            left = marks(site, partition)
            assert left.keys() == {"a", "b", "mapped0", "mapped1", "python", "z"}
            for name, attempts in left.items():
                stretches = [attempt for attempt, _ in itertools.groupby(attempts)]
                assert len(stretches) == len(set(stretches)), f"attempts of {name} overlapped: {attempts}"
                assert set(attempts) == done.get(name, set(attempts)), f"{name} ran again after its success"
            eventually(lambda: not site.processes(), 10)
            if kills >= KILLS:
                return


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("child_first", [False, True])
def test_a_signal_spends_no_retry_even_if_it_reached_the_child_first(site, number, child_first):
    site.write("g.toml", toml("g", shell("a", "[ -e pid ] || { echo $$ > pid; exec sleep 600; }")))
    engine = site.start("run", "g.toml")
    child = int(eventually(lambda: site.read("pid")))
    if child_first:
        eventually(lambda: site.processes()[child].startswith("sleep"))
        os.kill(child, number)
        eventually(lambda: child not in site.processes())
    assert "interrupted" in engine.stop(number, code=130).err
    assert site.processes() == {}
    assert site("run", "g.toml").lines[-2:] == [
        "  a: succeeded (g-none-a-r0)",
        "g/none: complete",
    ]


def test_a_full_disk_is_said_and_loses_nothing(site, small_disk):
    site.store = str(small_disk / "store")
    note = "echo $SWALE_NODE >> ran"
    fill = f"[ -e filled ] || cat /dev/zero > {small_disk}/ballast; touch filled; {note}"
    chain = [shell(f"n{n}", fill if n == 3 else note, *[f"n{n - 1}"] * (n > 0)) for n in range(8)]
    site.write("g.toml", toml("g", *chain))
    stopped = site("run", "g.toml", code=1)
    assert stopped.err.startswith("error: ") and "full" in stopped.err
    acknowledged = [line.split(":")[0].strip() for line in stopped.lines if "succeeded" in line]
    assert acknowledged[:3] == ["n0", "n1", "n2"]
    (small_disk / "ballast").unlink()
    site("run", "g.toml")
    ran = site.read("ran").split()
    assert set(ran) == {f"n{n}" for n in range(8)}
    assert all(ran.count(name) == 1 for name in acknowledged)


def test_eight_runs_at_once_on_a_new_store_all_succeed_and_each_node_runs_once(site):
    site.write("g.toml", toml("g", *(shell(f"n{n}", "echo $SWALE_RUN_ID >> ran") for n in range(40))))
    engines = [site.start("run", "g.toml", "--partition", f"p{n % 5}") for n in range(8)]
    assert [engine.finish().out.count("succeeded") for engine in engines] == [40] * 8
    ran = site.read("ran").split()
    assert len(ran) == len(set(ran)) == 5 * 40
