"""Alerts through Apprise to a local receiver, from real commands and a real daemon."""

import json
import subprocess
import sys

import pytest

import swale
from support.attempts import until
from support.http_server import HttpServer, Reply
from support.lab import asset, define, toml
from support.services import free_port
from swale.engine.alerts import courier
from swale.store.alerts import Message

TOKEN = "hunter2-in-the-path"
FAILING = asset("a", params={"command": 'echo "no table at $ALERTS" >&2; test -e mended'})


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HttpServer() as made:
        monkeypatch.setenv("ALERTS", f"json://127.0.0.1:{made.port}/{TOKEN}")
        monkeypatch.chdir(tmp_path)
        (tmp_path / "g.toml").write_text(toml("g", FAILING, notify=["{{ env.ALERTS }}"]))
        yield made


def received(server):
    return [json.loads(request.body) for request in server.requests]


def holds_token(folder):
    return [path for path in folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_a_daemon_retries_tells_of_the_recovery_and_never_imports_apprise(server, tmp_path):
    server.replies = [Reply(503), Reply()]
    program = (
        "import logging, sys, swale, swale.engine.alerts.outbox as outbox\n"
        "logging.basicConfig()\n"
        "outbox.FIRST_PAUSE = 0.1\n"
        "swale.Daemon('store').run()\n"
        "assert 'apprise' not in sys.modules\n"
    )
    with swale.Client("store") as client:
        client.graphs.publish("g.toml")
        client.requests.start("g", ["none"])
        with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True) as daemon:
            try:
                until(lambda: len(server.requests) == 2, "the alert and its retry")
                (tmp_path / "mended").touch()
                client.requests.rerun("g", "none")
                until(lambda: len(server.requests) == 3, "the recovery")
            finally:
                daemon.terminate()
            log = daemon.stderr.read()
    assert daemon.returncode == 0, log
    first, second, third = received(server)
    assert first == second
    assert (first["title"], first["type"]) == ("g/none failed", "failure")
    assert "`sh` exited with 1: no table at ***" in first["message"]
    assert (third["title"], third["type"]) == ("g has recovered", "success")
    assert server.requests[0].path == f"/{TOKEN}"
    assert "was not delivered" in log
    assert "error=503" in log
    assert TOKEN not in log
    assert holds_token(tmp_path / "store") == []


def test_a_foreground_run_has_delivered_when_it_returns(server, tmp_path):
    with swale.Client("store") as client:
        assert client.run("g.toml").run.state == "failed"
    [alert] = received(server)
    assert f"Run it again: swale run {tmp_path}/g.toml" in alert["message"].splitlines()


def test_a_run_without_notify_imports_nothing_of_alerts_or_retention(tmp_path):
    (tmp_path / "g.toml").write_text(toml("g", FAILING))
    program = (
        "import sys, swale\n"
        "swale.Client('store').run('g.toml')\n"
        "print([m for m in sys.modules if 'alerts' in m or 'retention' in m or 'apprise' in m])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "[]\n"


def test_a_test_alert_says_of_each_url_what_went_wrong_and_shows_no_part_of_it(server, monkeypatch):
    monkeypatch.setenv("TWO", f"json://127.0.0.1:{server.port}/x, json://127.0.0.1:{server.port}/y")
    notify = [
        "{{ env.ALERTS }}",
        f"json://127.0.0.1:{free_port()}/{TOKEN}",
        f"unheard://{TOKEN}",
        "json://{{ env.NOT_SET }}",
        "{{ env.TWO }}",
    ]
    with swale.Client("store") as client:
        good, refused, unknown, unset, two = deliveries = client.notify_test(
            define("g", FAILING, notify=notify)
        )
    assert (good.target, good.error) == ("json://*** (notify.0, env.ALERTS)", None)
    assert "Connection error" in refused.error
    assert (unknown.target, unknown.error) == ("unheard://*** (notify.2)", "Apprise does not accept the URL")
    assert "NOT_SET" in unset.error
    assert "several URLs" in two.error
    assert TOKEN not in repr(deliveries)
    assert [alert["title"] for alert in received(server)] == ["g: test alert"]


def test_a_test_alert_takes_a_file_or_a_stored_graph_that_has_notify(server, tmp_path):
    with swale.Client("store") as client:
        assert [delivery.error for delivery in client.notify_test("g.toml")] == [None]
        assert not (tmp_path / "store").exists()
        client.graphs.publish("g.toml")
        assert [delivery.error for delivery in client.notify_test("g")] == [None]
        with pytest.raises(swale.Refused, match="has no `notify`"):
            client.notify_test(define("quiet", FAILING))
        with pytest.raises(swale.NotFound):
            client.notify_test("absent")
    assert len(server.requests) == 2


def test_a_url_that_is_not_text_fails_alone_and_is_not_shown(server, monkeypatch, caplog):
    monkeypatch.setenv("ODD", f"json://127.0.0.1:{server.port}/{TOKEN}\udcff")
    graph = define("g", FAILING, notify=["{{ env.ODD }}", "{{ env.ALERTS }}"])
    with swale.Client("store") as client:
        odd, good = client.notify_test(graph)
        assert ("not UTF-8" in odd.error, good.error) == (True, None)
        assert client.run(graph).run.state == "failed"
    assert [alert["title"] for alert in received(server)] == ["g: test alert", "g/none failed"]
    assert odd.error in caplog.text
    assert TOKEN not in caplog.text


def test_an_interpreter_that_prints_as_it_starts_still_delivers(server, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('welcome\\nto', end='', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    letter = f"json://127.0.0.1:{server.port}/", Message("title", "body", "info")
    assert list(courier.send([letter])) == [(0, None)]


def test_a_url_that_hangs_is_given_up_and_holds_up_no_other(server, monkeypatch):
    monkeypatch.setattr(courier, "SECONDS", 5)
    message = Message("title", "body", "info")
    with HttpServer(Reply(body=b"never", stall=True)) as hanging:
        urls = f"json://127.0.0.1:{hanging.port}/?rto=600", f"json://127.0.0.1:{server.port}/"
        assert list(courier.send([(url, message) for url in urls])) == [(1, None), (0, "no answer within 5s")]


def test_text_is_escaped_for_a_service_that_takes_markup(server):
    message = Message("title", r"<b>x</b> [a](b) *c* :smile: \n", "info")
    urls = [f"json://127.0.0.1:{server.port}/{kind}?format={kind}" for kind in ("html", "markdown", "text")]
    assert [error for _, error in courier.send([(url, message) for url in urls])] == [None] * 3
    sent = {request.path: json.loads(request.body)["message"] for request in server.requests}
    assert sent["/text"] == message.body
    assert "&lt;b&gt;" in sent["/html"]
    assert r"\[a\]\(b\) \*c\*" in sent["/markdown"]
