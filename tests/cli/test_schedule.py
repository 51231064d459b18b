import re

from support.command import shell
from support.store_processes import eventually


def test_a_schedule_is_created_changed_triggered_and_deleted(swale):
    swale("publish", swale.define(shell("a", "echo {{ params.n }}"), partition="yearly", params={"n": 1}))
    assert "cron" in swale("schedule", "create", "g", "every day", code=1).err
    flags = "--timezone", "Asia/Tokyo", "--param", "n=5", "--catchup", "7d", "--catchup-max", 3
    created = swale("schedule", "create", "g", "0 9 2 1 *", *flags)
    name = re.fullmatch(r"schedule (\w+): created, fires next at \d{4}-01-02T00:00:00Z\n", created.out)[1]
    assert "no daemon is alive" in created.err
    shown = swale("schedule", "show", name, "--count", 2).lines
    assert "  catch-up:   all, within 7d, at most 3" in shown
    assert shown[-3].split() == ["FIRES", "PARTITION"]

    swale("schedule", "update", name, code=2)
    flags = "--cron", "0 9 3 1 *", "--catchup-max", "none", "--overlap", "queue", "--priority", 0
    updated = swale.json("schedule", "update", name, *flags)
    assert (updated["cron"], updated["overlap"], updated["catchup_max"]) == ("0 9 3 1 *", "queue", None)
    assert (updated["timezone"], updated["params"]) == ("Asia/Tokyo", {"n": 5})
    assert re.split("  +", swale("schedule", "list", "g").lines[1])[:4] == [name, "g", "active", "0 9 3 1 *"]

    swale.start("daemon")
    assert swale("schedule", "trigger", name, "--follow").lines[-1].endswith(": complete")
    assert swale("output", "g", "latest", "a").json == 5
    assert swale.json("schedule", "update", name, "--no-params")["params"] == {}
    assert swale("schedule", "delete", name).out == f"schedule {name}: deleted\n"
    assert swale.json("schedule", "list") == {"schedules": []}


def test_only_a_graph_that_declares_a_schedule_is_told_to_wait_for_its_adoption(swale):
    swale("publish", swale.define(shell("a")))
    assert "schedule `g` does not exist" in swale("schedule", "pause", "g", code=1).err
    swale("publish", swale.define(shell("a"), schedule="@daily"))
    assert "until a daemon has adopted it" in swale("schedule", "pause", "g", code=1).err


def test_what_a_paused_schedule_passes_shows_as_missed(swale):
    swale("publish", swale.define(shell("a"), schedule="* * * * * *"))
    swale.start("daemon").says("adopted")
    assert swale("schedule", "pause", "g").out == "schedule g: paused\n"
    first = swale.json("schedule", "show", "g")["upcoming"][0]["at"]
    eventually(lambda: swale.json("schedule", "show", "g")["upcoming"][0]["at"] > first)
    assert swale("status").lines[1].endswith("  paused")
    assert "resumed, fires next at" in swale("schedule", "resume", "g").out
    for command in ["schedule", "show", "g"], ["status", "g"]:
        assert re.search(r"\ng: missed \d+ firings? \(paused\): \d{8}T\d{6}", swale(*command).out)
    assert "\ng: missed " in swale("status").out
    assert "declared in its graph's file" in swale("schedule", "delete", "g", code=1).err
