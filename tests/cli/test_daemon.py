import json
import re
import signal
import urllib.request

import pytest

from support.command import held, shell
from support.http_server import HttpServer, Reply

ID = "[0-9A-Z]{26}"


def test_requests_are_applied_followed_and_logged(swale, local):
    swale("publish", local)
    daemon = swale.daemon("--sync-interval", 1, "--retention", "forever")
    swale.write("broken", "no\n")
    failed = swale("start", "local", "a", "--follow", code=1)
    assert re.fullmatch(f"request {ID}: started a", failed.lines[0])
    assert failed.lines[1:] == [
        "  first: failed (local-a-first-r0)",
        "    `sh` exited with 4: no",
        "local/a: failed",
    ]
    assert "swale logs local a first" in failed.err
    assert swale("start", "local", "a", "--wait").out.endswith(": every partition has a graph run\n")
    refused = swale("rerun", "local", "a", "second", "--wait", code=1)
    assert re.fullmatch(f"error: request {ID}: refused, node `second` .*\n", refused.err)

    (swale.folder / "broken").unlink()
    mended = swale("rerun", "local", "a", "--follow").lines
    assert (mended[0].split(": ")[1], mended[-1]) == ("submitted local-a-first-r1", "local/a: complete")
    assert f"daemon: alive, process {daemon.process.pid} " in swale("status").out

    done = daemon.stop(signal.SIGINT)
    assert done.out == ""
    said = [line.split(None, 1)[1] for line in done.err.splitlines() if " local/a: " in line]
    assert [re.sub(" after [0-9.]+m?s", "", line) for line in said] == [
        "INFO  local/a: active",
        "ERROR local/a: first: failed (local-a-first-r0): `sh` exited with 4: no",
        "ERROR local/a: failed",
        "INFO  local/a: active",
        "INFO  local/a: first: succeeded (local-a-first-r1)",
        "INFO  local/a: second: succeeded (local-a-second-r0)",
        "INFO  local/a: complete",
    ]


def test_without_a_daemon_a_request_says_so_and_stays(swale):
    swale("publish", swale.define(shell("a", "echo {{ params.n }}"), params={"n": 1}))
    assert "did you mean `g`?" in swale("start", "gg", "none", code=1).err
    written = swale("start", "g", "x", "--param", "n=7")
    assert re.fullmatch(f"request {ID}: written, the daemon applies it at its next sync pass\n", written.out)
    assert "no daemon is alive" in written.err
    waiting = swale.start("start", "g", "y", "--wait").says("no daemon is alive")
    last = waiting.stop(signal.SIGINT, code=130).err.splitlines()[-1]
    assert re.fullmatch(f"interrupted, request {ID} stays in the store", last)

    swale.start("daemon").says("g/x: complete").says("g/y: complete")
    assert swale("output", "g", "x", "a").json == 7


def test_a_rerun_keeps_its_definition_unless_told_otherwise(swale):
    swale("publish", swale.define(shell("a", "exit 1")))
    swale.start("daemon")
    swale("start", "g", "none", "--follow", code=1)
    swale("publish", swale.define(shell("a")))
    swale("rerun", "g", "none", "a", "--follow", code=1)
    swale("rerun", "g", "none", "--current", "--follow")


def test_the_grace_ends_an_attempt_and_the_log_is_json(swale):
    swale("publish", swale.define(shell("a", held(), pool="warehouse")))
    flags = "--grace", "50ms", "--log-format", "json", "--pool", "warehouse=1", "--pool", "warehouse=2"
    daemon = swale.start("daemon", *flags, env={"SWALE_LOG": "warn,swale::node=debug,swale=loud"})
    following = swale.start("start", "g", "none", "--follow")
    swale.appears("gate.reached")
    assert swale("queues").lines[2].split() == ["swale-pool-warehouse", "0", "0", "1", "0", "0", "2"]
    unread, *entries = map(json.loads, daemon.stop().err.splitlines())
    assert "`swale=loud`" in unread["message"]
    assert [(each["level"], each["logger"], each["node"], each["state"]) for each in entries] == [
        ("debug", "swale.node", "a", "running"),
        ("warn", "swale.node", "a", "interrupted"),
    ]
    following.says("so the run waits").stop(signal.SIGINT, code=130)


def test_a_refused_definition_shows_with_its_reason(swale):
    swale("publish", swale.define(shell("a", pool="gpu")))
    swale.start("daemon").says("refused")
    for level in [], ["g"]:
        assert re.search("g: the published definition is refused: .*`gpu`", swale("status", *level).out)


@pytest.mark.parametrize("pool", ["warehouse", "warehouse=0", "warehouse=x", "Bad=1", "=1", "a=1@nowhere"])
def test_a_malformed_pool_is_a_bad_argument(swale, pool):
    done = swale("daemon", "--pool", pool, code=2)
    assert f"`{pool}` is not `name=steps`, such as `warehouse=2`" in done.err


@pytest.mark.parametrize("command", [["ui"], ["daemon", "--ui"]])
def test_the_web_page_is_served_until_a_signal(swale, local, command):
    swale("publish", local)
    server = swale.start(*command, "--port", 0).says("?token=")
    address = re.search(r"http://127\.0\.0\.1:\d+/", server.out)[0]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(address + "healthz") as reply:
        assert reply.status == 200
    server.stop()


def test_a_test_alert_reports_each_target(swale):
    with HttpServer() as good, HttpServer(Reply(500)) as bad:
        urls = [f"json://127.0.0.1:{server.port}/" for server in (good, bad)]
        swale("publish", swale.define(shell("a"), notify=urls))
        swale("notify", "g", code=2)
        done = swale("notify", "g", "--test", code=1, env={"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"})
    assert len(good.requests) == 1
    assert [line.endswith(": sent") for line in done.lines] == [True]
    assert done.err.startswith("error: ")
    assert len(done.err.splitlines()) == 1
