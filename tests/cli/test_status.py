import re

from support.command import held, shell
from support.lab import Lab, asset, define

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"


def test_the_tables_of_a_failed_run(swale, local):
    swale.touch("broken")
    swale("run", local, code=1)
    assert swale("status").out == (
        "GRAPH  DEFINITION  ACTIVE  COMPLETE  FAILED  CANCELLED  LATEST\n"
        "local  -           0       0         1       0          none failed\n"
    )
    assert re.fullmatch(
        f"PARTITION  STATE   REQUESTED             DEFINITION\nnone       failed  {TIME}  [0-9a-f]{{12}}\n",
        swale("status", "local").out,
    )
    assert re.fullmatch(
        f"local/none: failed, requested {TIME}, definition [0-9a-f]{{12}}\n"
        "NODE    POOL     STATE    RUN                  TERMINATED\n"
        f"first   default  failed   local-none-first-r0  {TIME}\n"
        "second  default  blocked  -                    -\n"
        "first: `sh` exited with 4: \n",
        swale("status", "local", "none").out,
    )
    assert swale("queues").out == (
        "QUEUE               PENDING  SCHEDULED  CLAIMED  DONE  DEAD\n"
        "swale-pool-default  0        0          0        0     1\n"
    )
    header, row, error = swale("queues", "swale-pool-default").lines
    job, *cells = row.split()
    assert header.split() == ["JOB", "RUN", "ATTEMPTS", "ENQUEUED"]
    assert cells[:2] == ["local-none-first-r0", "1/1"]
    assert error == f"{job}: `sh` exited with 4: "


def test_the_documents_of_a_failed_run(swale, local):
    swale.touch("broken")
    swale("run", local, code=1)
    store = swale.json("status")
    assert (store["daemon_alive"], store["graphs"][0]["counts"]["failed"]) == (False, 1)
    assert [(run["partition"], run["state"]) for run in swale.json("status", "local")["runs"]] == [
        ("none", "failed")
    ]
    run = swale.json("status", "local", "latest")
    assert (run["graph"], run["partition"], run["state"]) == ("local", "none", "failed")
    assert [(n["name"], n["state"], len(n["attempts"]), n["error"]) for n in run["nodes"]] == [
        ("first", "failed", 1, "`sh` exited with 4: "),
        ("second", "blocked", 0, None),
    ]
    assert swale.json("queues")["queues"][0]["dead"] == 1
    assert swale.json("queues", "default")["dead"][0]["run_id"] == "local-none-first-r0"
    assert swale.json("why", "local", "none", "second")["nodes"][0]["reason"]["names"] == ["first"]
    assert "  second: blocked: `first` failed" in swale("why", "local", "none").lines


def test_what_does_not_exist_is_an_error_and_nothing_is_created(swale, local):
    assert "there is no store" in swale("status", "--store", "absent", code=1).err
    assert not (swale.folder / "absent").exists()
    swale("run", local)
    assert "did you mean `local`?" in swale("status", "locl", code=1).err
    assert "does not have a run for partition `x`" in swale("status", "local", "x", code=1).err
    assert swale("queues", "x", code=1).err == "error: queue `x` does not exist\n"


def test_the_list_of_runs_is_cut_by_limit_and_from(swale):
    file = swale.define(shell("a"), partition="daily")
    swale("backfill", file, "--start-date", "2024-09-14", "--end-date", "2024-09-16")

    def listed(*flags):
        return [line.split()[0] for line in swale("status", "g", *flags).lines[1:]]

    assert listed("--limit", 2) == ["20240915", "20240916"]
    assert listed("--from", "20240915T12") == ["20240916"]
    assert "at or after `20240917`" in swale("status", "g", "--from", "20240917", code=1).err
    swale("status", "g", "--limit", 0, code=2)


def test_a_run_under_way_gains_columns_on_the_right(swale):
    file = swale.define(
        shell("flaky", "[ $SWALE_ATTEMPT = 2 ] || exit 75", retries=1, backoff="1ms"),
        shell("mapped", f"[ {{{{ item }}}} = 1 ] || {{ {held()}; }}", each="[1, 2]", consumes=["flaky"]),
        shell("last", consumes=["mapped"]),
    )
    swale.start("run", file, "--concurrency", 1)
    swale.appears("gate.reached")
    header, flaky, mapped, last = (re.split("  +", line) for line in swale("status", "g", "none").lines[1:])
    assert header == "NODE POOL STATE RUN TERMINATED INSTANCE MEMBERS ATTEMPTS NOTE".split()  # noqa: SIM905
    assert flaky[5:] == ["-", "-", "2", "-"]
    assert mapped[2:] == ["running", "g-none-mapped-r0", "-", "running", "1/2", "-", "-"]
    assert last[-1] == "it waits for `mapped`"


def test_a_published_graph_says_what_it_waits_for(swale, local):
    swale("publish", local)
    (swale.folder / local).write_text((swale.folder / local).read_text() + "\n# edited\n")
    _, _, waiting, changed, daemon = swale("status").lines
    assert "waits for a daemon to adopt it" in waiting
    assert "has changed on disk" in changed
    assert daemon.startswith("daemon: none is running")
    assert "does not have a graph run" in swale("status", "local", code=1).err
    assert swale.json("status", "local")["runs"] == []


def test_assets_are_counted_and_their_gaps_shown_as_ranges(swale):
    def define(command):
        fails = "[ $SWALE_PARTITION != 20240104 ] || { echo bad day >&2; exit 1; }"
        return swale.define(shell("raw", fails), shell("clean", command, consumes=["raw"]), partition="daily")

    swale("backfill", define("true"), "--start-date", "2024-01-01", "--end-date", "2024-01-04", code=1)
    lines = swale("assets", define("echo 1"), "--to", "20240106").lines
    assert [line.split() for line in lines[1:3]] == [
        ["g", "raw", "3", "0", "1", "2", "20240101..20240106"],
        ["g", "clean", "0", "3", "0", "3", "20240101..20240106"],
    ]
    assert lines[4:7] == [
        "g.raw:",
        "  failed 20240104: `sh` exited with 1: bad day",
        "  missing 20240105..20240106 (2)",
    ]
    assert lines[9].startswith("  stale 20240101..20240103 (3): ")
    [_, clean] = swale.json("assets", "--from", "20240103")["assets"]
    assert [(each["key"], each["state"]) for each in clean["partitions"]] == [
        ("20240103", "built"),
        ("20240104", "missing"),
    ]


def test_a_graph_whose_runs_have_all_expired_says_so(swale):
    with Lab(swale.store) as lab:
        lab.run(define("g", asset("a"), partition="daily"), "20260901")
        lab.daemon(retention=3600)
        lab.advance(7200)
    assert "retention has removed its runs" in swale("status", "g").out
