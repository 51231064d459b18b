import os
import re
import shlex
import signal

import pytest

from support.command import held, shell

RANGE = "--start-date", "2024-01-01", "--end-date", "2024-01-04"
SINGLY = "--max-parallel", 1


@pytest.fixture
def daily(swale):
    """Its node fails while `broken.<key>` exists, and waits at the gate if `slow.<key>` does."""
    command = f"if [ -e slow.$SWALE_PARTITION ]; then {held()}; fi; [ ! -e broken.$SWALE_PARTITION ]"
    return swale.define(shell("a", command), partition="daily")


def counts(document):
    return tuple(
        document["summary"][key] for key in ("succeeded", "failed", "cancelled", "queued", "skipped")
    )


def test_the_id_comes_first_and_each_partition_gets_a_line(swale, daily):
    done = swale("backfill", daily, *RANGE, *SINGLY, "--reverse")
    name = done.lines[0]
    assert done.lines[2:] == [
        *(f"  g/2024010{day}: complete" for day in (4, 3, 2, 1)),
        f"backfill {name}: complete",
        "4 partitions: 4 succeeded, 0 failed, 0 cancelled, 0 running, 0 queued",
    ]
    assert done.err == ""
    assert swale("backfills").lines[1].split()[:5] == [name, "g", "complete", "4/4", "0"]
    assert counts(swale.json("backfill", daily, "--continue", name)) == (4, 0, 0, 0, 4)
    assert counts(swale.json("backfill", "--continue", name, "--rerun", "all")) == (4, 0, 0, 0, 0)


def test_the_exit_code_speaks_of_the_whole_range_and_of_what_was_selected(swale, daily):
    swale.touch("broken.20240102")
    stopped = swale("backfill", daily, *RANGE, *SINGLY, "--json", code=1)
    name = stopped.json["backfill"]["id"]
    assert stopped.err.splitlines()[0] == name
    assert f"`swale backfill --continue {name}`" in stopped.err
    assert "`swale logs g 20240102`" in stopped.err
    assert counts(stopped.json) == (1, 1, 0, 2, 0)
    assert stopped.json["partitions"][1].keys() >= {"id", "key", "start", "end", "status", "attempts"}

    (swale.folder / "broken.20240102").unlink()
    selected = swale("backfill", "--continue", name, "--rerun", "failed")
    assert selected.lines[-2:] == [
        f"backfill {name}: incomplete",
        "4 partitions: 2 succeeded, 0 failed, 0 cancelled, 0 running, 2 queued; 3 skipped",
    ]
    swale.touch("broken.20240103")
    swale("backfill", "--continue", name, *SINGLY, code=1)
    assert counts(swale.json("backfill", "--continue", name, "--rerun", "missing", code=1)) == (3, 1, 0, 0, 3)
    assert swale("backfills").lines[1].split()[:5] == [name, "g", "failed", "3/4", "1"]
    assert swale("backfills", name).lines[0] == f"backfill {name}: failed"


def test_retries_and_the_failure_mode_reach_the_engine(swale, daily):
    swale.touch("broken.20240101")
    done = swale("backfill", daily, *RANGE, *SINGLY, "--retries", 2, "--on-failure", "continue", code=1)
    assert done.lines.count("  g/20240101: failed") == 3
    assert done.lines[-1].startswith("4 partitions: 3 succeeded, 1 failed")


def test_as_many_partitions_run_at_once_as_were_asked_for(swale):
    meet = "touch at.$SWALE_PARTITION; while [ $(ls at.* | wc -l) -lt 6 ]; do sleep 0.02; done"
    file = swale.define(shell("a", meet, timeout="30s"))
    flags = "--partition", "16h", "--timezone", "Asia/Tokyo", "--max-parallel", 6, "--limit", 1
    done = swale.json("backfill", file, *RANGE, *flags)
    assert counts(done) == (6, 0, 0, 0, 0)
    assert [each["start"] for each in done["partitions"]] == ["2024-01-01T00:00:00+09:00"]


def test_a_node_sees_its_interval_in_the_zone_that_the_range_was_cut_in(swale):
    file = swale.define(shell("a", "echo {{ interval.date }} {{ interval.end }}"))
    day = "--start-date", "2024-03-10", "--end-date", "2024-03-10"
    swale("backfill", file, *day, "--timezone", "Asia/Tokyo")
    assert swale("output", "g", "latest", "a").json == "2024-03-10 2024-03-11T00:00:00+09:00"
    swale("run", file, "--partition", "latest", "--rerun", "all")
    assert swale("output", "g", "latest", "a").json == "2024-03-10 2024-03-11T00:00:00+09:00"


def test_detaching_says_when_no_daemon_serves_a_pool_of_the_graph(swale):
    swale("publish", swale.define(shell("a"), name="other"))
    swale.start("daemon").says("adopted")
    detached = swale("backfill", swale.define(shell("a", pool="gpu")), *RANGE, "--detach")
    assert "no daemon serves pool `gpu`: start one with --pool gpu=N" in detached.err


def test_an_interrupt_still_gives_the_summary_and_the_command_that_resumes(swale, daily):
    swale.touch("slow.20240102")
    running = swale.start("backfill", daily, *RANGE, *SINGLY)
    swale.appears("gate.reached")
    done = running.stop(signal.SIGINT, code=1)
    assert done.lines[-2] == f"backfill {done.lines[0]}: interrupted"
    assert done.lines[-1].startswith("4 partitions: 1 succeeded, 0 failed, 1 cancelled, 0 running, 2 queued")
    swale.touch("gate")
    resume = re.search("`swale (backfill --continue .*)`", done.err)[1]
    assert counts(swale.json(*resume.split())) == (4, 0, 0, 0, 1)


def test_a_dry_run_lists_a_page_and_writes_nothing(swale, daily):
    cut = "--start-date", "2024-01-01T12:00", "--end-date", "2024-01-04"
    done = swale("backfill", daily, *cut, "--dry-run", "--offset", 1, "--limit", 2)
    assert [line.split()[::3] for line in done.lines[3:-1]] == [
        ["20240102", "queued"],
        ["20240103", "queued"],
    ]
    assert "--offset 3" in done.err
    assert "taken whole" in done.err
    document = swale.json("backfill", daily, *RANGE, "--dry-run", "--limit", 0)
    assert (len(document["partitions"]), document["has_more"]) == (4, False)
    assert document["backfill"]["selected"] == 4
    assert not os.path.exists(swale.store)


def test_what_the_plan_holds_cannot_be_given_again(swale, daily):
    assert "--end-date" in swale("backfill", daily, *RANGE[:2], code=2).err
    name = swale("backfill", daily, *RANGE, "--detach").out.strip()
    saved = *RANGE, "--partition", "daily", "--timezone", "UTC", "--param", "a=1", "--select", "a"
    refused = swale("backfill", "--continue", name, *saved, code=2).err
    assert ", ".join(saved[::2]) + " cannot go with --continue" in refused
    assert "and not of other.toml" in swale("backfill", "other.toml", "--continue", name, code=2).err
    assert "does not exist" in swale("backfill", "--continue", "../escape", code=1).err


def test_a_detached_backfill_waits_for_a_daemon_and_can_be_cancelled(swale, daily):
    swale.touch("slow.20240102")
    detached = swale("backfill", daily, *RANGE, *SINGLY, "--detach")
    name = detached.out.strip()
    assert "no daemon is alive" in detached.err
    daemon = swale.start("daemon")
    swale.appears("gate.reached")
    assert swale("backfills", name).lines[0] == f"backfill {name}: active"
    assert swale("backfills", name, "--cancel").out == f"backfill {name}: cancelled\n"
    daemon.says(f"backfill {name}: cancelled")
    assert counts(swale.json("backfills", name)) == (1, 0, 1, 2, 0)
    assert [each["state"] for each in swale.json("backfills")["backfills"]] == ["cancelled"]


def test_one_dag_of_several_in_a_file_is_resumed_and_named_in_what_to_type(swale):
    text = """
        import os, swale

        other, dag = swale.Dag("other"), swale.Dag("g", partition="daily")
        other.add_node("a", lambda: 1)
        dag.add_node("a", lambda: os.stat("mended").st_size)
    """
    file = swale.write("my flows/two.py", text)
    name = swale("backfill", f"{file}:dag", *RANGE, *SINGLY, code=1).lines[0]
    _, *advice = shlex.split(swale.json("why", "g", "20240101")["reasons"][0].split("`")[1])
    swale.touch("mended")
    assert swale(*advice).lines[-1] == "g/20240101: complete"
    assert counts(swale.json("backfill", "--continue", name)) == (4, 0, 0, 0, 1)


def test_a_list_that_is_too_long_is_refused_before_anything_runs(swale):
    file = swale.define(shell("a", "touch ran"))
    vast = "--start-date", "2026-01-01", "--end-date", "2026-01-02", "--partition", "1ms"
    assert "at most 1,000,000" in swale("backfill", file, *vast, "--json", "--limit", "0", code=1).err
    assert not (swale.folder / "ran").exists()
