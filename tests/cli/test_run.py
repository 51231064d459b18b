import os
import re
import signal

import pytest

from support.command import held, shell


def test_a_run_prints_its_transcript_and_a_second_prints_the_records(swale, local):
    nodes = ["  first: succeeded (local-none-first-r0)", "  second: succeeded (local-none-second-r0)"]
    done = swale("run", local)
    assert done.lines == ["local/none: started, 1 root node(s) submitted", *nodes, "local/none: complete"]
    again = swale("run", local)
    assert again.lines == ["local/none: run exists, resuming", *nodes, "local/none: complete"]
    assert done.err == again.err == ""


def test_a_failure_says_what_is_blocked_and_gives_a_command_that_shows_its_log(swale, local):
    swale.write("broken", "no\n")
    done = swale("run", local, "--store", "other store", code=1)
    assert done.lines == [
        "local/none: started, 1 root node(s) submitted",
        "  first: failed (local-none-first-r0)",
        "    `sh` exited with 4: no",
        "local/none: failed",
    ]
    assert "note: blocked because `first` failed: second\n" in done.err
    assert "`swale logs local none first --store 'other store'`" in done.err
    assert swale("logs", "local", "none", "first", "--store", "other store").out == "no\n"

    (swale.folder / "broken").unlink()
    mended = swale("run", local, "--store", "other store")
    assert mended.lines[1:3] == [
        "  first: succeeded (local-none-first-r1)",
        "  second: succeeded (local-none-second-r0)",
    ]


def test_a_node_that_failed_before_any_attempt_is_not_said_to_have_a_log(swale):
    done = swale("run", swale.define(shell("a", each="3")), code=1)
    assert "the value is a number" in done.out
    assert "swale logs" not in done.err


def test_a_mapped_node_that_failed_is_said_to_have_a_log(swale):
    assert "swale logs g none a" in swale("run", swale.define(shell("a", "false", each="[1]")), code=1).err


def test_a_partitioned_graph_needs_a_key_of_its_grid(swale):
    file = swale.define(shell("first"), name="local", partition="daily")
    assert swale("run", file, code=1).err == "error: the graph is partitioned: pass --partition <key>\n"
    assert "is not a partition key" in swale("run", file, "--partition", "a b", code=2).err
    assert "YYYYMMDD" in swale("run", file, "--partition", "banana", code=1).err
    assert not os.path.exists(swale.store)
    assert "(local-20260915-first-r0)" in swale("run", file, "--partition", "2026-09-15").out


def test_skipped_and_unselected_nodes_get_one_line_each_with_the_reason(swale):
    file = swale.define(
        shell("a"),
        shell("b", consumes=["a"]),
        shell("never", when="1 == 2"),
        shell("handler", after=["a"], trigger_rule="one_failed"),
    )
    some = swale("run", file, "--select", "a").lines
    assert [line for line in some if line.startswith("  b:")] == ["  b: skipped (it was not selected)"]
    assert some[-1] == "g/none: complete"
    rest = swale("run", file).lines[1:-1]
    assert sorted(line.split(" (")[0] for line in rest) == [
        "  a: succeeded",
        "  b: succeeded",
        "  handler: skipped",
        "  never: skipped",
    ]
    assert any(line.startswith("  never: skipped (") and "1 == 2" in line for line in rest)


def test_changed_nodes_are_named_with_the_flag_that_reruns_them(swale):
    swale("run", swale.define(shell("a"), shell("b", "echo 1", consumes=["a"])))
    file = swale.define(shell("a"), shell("b", "echo 2", consumes=["a"]))
    assert re.fullmatch("note: changed since this run: b; pass --rerun stale .*\n", swale("run", file).err)
    done = swale("run", file, "--rerun", "stale")
    assert done.lines[1:3] == ["  a: succeeded (g-none-a-r0)", "  b: succeeded (g-none-b-r1)"]
    assert done.err == ""


def test_params_reach_the_nodes_and_json_keeps_stdout_to_itself(swale):
    file = swale.define(shell("a", "echo {{ params.text }}"), params={"text": ""})
    assert "`name=value`" in swale("run", file, "--param", "text", code=2).err
    done = swale("run", file, "--param", "text=a=b, é", "--json")
    assert (done.json["state"], done.json["changed"]) == ("complete", [])
    assert [(node["name"], node["state"]) for node in done.json["nodes"]] == [("a", "succeeded")]
    assert "g/none: complete" in done.err
    assert swale("output", "g", "none", "a").json == "a=b, é"


def test_concurrency_is_how_many_nodes_run_at_once(swale):
    meet = "touch at.$SWALE_NODE; while [ $(ls at.* | wc -l) -lt 6 ]; do sleep 0.02; done"
    swale("run", swale.define(*(shell(f"n{i}", meet, timeout="30s") for i in range(6))), "--concurrency", 6)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_exits_130_is_marked_and_resumes(swale, number):
    file = swale.define(shell("a"), shell("b", held(), consumes=["a"]))
    running = swale.start("run", file).says("  a: succeeded")
    swale.appears("gate.reached")
    assert running.stop(number, code=130).err == "interrupted, stopping the workers\n"
    assert "g/none: interrupted" in swale("status").out
    assert swale("status", "g").lines[1].endswith("  interrupted")
    assert f"`swale run {swale.folder / file}` resumes it" in swale("status", "g", "none").out
    swale.touch("gate")
    assert swale("run", file).lines[-2:] == ["  b: succeeded (g-none-b-r0)", "g/none: complete"]


def test_a_second_ctrl_c_kills_what_is_still_cleaning_up(swale):
    # A signal that follows another at once is taken for its echo.
    clean_up = "sleep 0.2; touch told; sleep 8; touch survived"
    running = swale.start("run", swale.define(shell("a", f"trap '{clean_up}' TERM; {held()}")))
    swale.appears("gate.reached")
    running.process.send_signal(signal.SIGINT)
    swale.appears("told")
    running.stop(signal.SIGINT, code=130)
    assert not (swale.folder / "survived").exists()
    assert swale.json("status", "g", "none")["nodes"][0]["attempts"][0]["state"] == "interrupted"


def test_a_second_process_follows_the_run_and_both_see_it_cancelled(swale):
    file = swale.define(shell("a", held()))
    owner = swale.start("run", file)
    swale.appears("gate.reached")
    follower = swale.start("run", file).says(f"following `swale run`, process {owner.process.pid}")
    assert swale("cancel", "g", "none", "--wait").out.endswith(": cancelled\n")
    for done in owner.finish(1), follower.finish(1):
        assert done.lines[1:] == ["  a: cancelled (g-none-a-r0)", "g/none: cancelled"]
        assert "--rerun failed" in done.err


@pytest.mark.parametrize(("flags", "file"), [([], "pipeline.toml"), (["--python"], "pipeline.py")])
def test_init_writes_a_project_whose_suggested_commands_work(swale, flags, file):
    done = swale("init", "My Shop", *flags)
    assert done.lines[1] == f"  swale run 'My Shop/{file}'"
    assert swale("validate", f"My Shop/{file}").err == ""
    swale("run", f"My Shop/{file}")
    assert swale(*done.lines[-1].split()[1:]).json == "hello: 3 orders"

    swale.write(f"My Shop/{file}", "mine")
    assert "exists" in swale("init", "My Shop", *flags, code=1).err
    assert (swale.folder / "My Shop" / file).read_text() == "mine"


def test_results_that_are_stale_through_their_inputs_are_named(swale):
    file = swale.define(shell("a", "test -e mended"), shell("b", consumes=["a"]), on_failure="continue")
    swale("run", file, code=1)
    swale.touch("mended")
    assert "inputs that have changed since: b; pass --rerun stale" in swale("run", file).err.replace("`", "")


def test_a_program_is_told_of_an_input_that_was_too_long_to_keep(swale):
    swale("run", swale.define(shell("a", "yes text | head -c 100000"), shell("b", consumes=["a"])))
    assert "the input `a` has null in place of text" in swale("logs", "g", "none", "b").out


def test_a_reference_to_a_member_that_was_too_long_to_keep_fails(swale):
    members = shell("a", "yes text | head -c {{ item }}", each="[5, 100000]")
    file = swale.define(members, shell("b", "echo {{ upstream.a.1 }}", consumes=["a"]))
    assert "too long to keep" in swale("run", file, code=1).out
