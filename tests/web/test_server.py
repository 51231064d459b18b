import os
import re
import signal
import socket
import sys

import httpx
import psutil
import pytest

from support.command import shell
from support.lab import asset, define
from support.services import HOST, free_port
from support.site import Page
from support.store_processes import eventually
from swale import Client
from swale.daemon import Health
from swale.web.server import background


def get(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.get(url, headers=headers, trust_env=False, timeout=60)


def link_in(text):
    """The server's URL and its token."""
    return re.search(r"(http://\S+)/\?token=(\S+)", text).groups()


def server_of(pid):
    """The child of a daemon that serves its pages, if it has a live one."""
    for child in psutil.Process(pid).children():
        if child.status() != psutil.STATUS_ZOMBIE and "swale.web.sidecar" in child.cmdline():
            return child
    return None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ui_prints_a_link_that_works_and_ends_cleanly_on_a_signal(swale, number):
    ui = swale.start("ui", "--port", 0).says("token=")
    url, token = link_in(ui.out)
    assert url.startswith("http://127.0.0.1:") and len(token) >= 32
    assert "Nothing has run here yet" in get(url, token).text
    assert ui.stop(number).err == ""


def test_a_token_from_the_environment_is_used_and_never_printed(swale):
    port = free_port()
    ui = swale.start("ui", "--port", port, env={"SWALE_TOKEN": "my-own-token"}).says("SWALE_TOKEN")
    assert get(f"http://{HOST}:{port}/?token=my-own-token").status_code == 303
    done = ui.stop()
    assert "my-own-token" not in done.out + done.err


@pytest.mark.parametrize("command", [["ui"], ["daemon", "--ui"]])
def test_a_busy_port_is_reported_before_anything_starts(swale, command):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        done = swale(*command, "--port", port, code=1)
    assert f"cannot listen on 127.0.0.1 port {port}: Address already in use" in done.err
    assert done.out == "" and "started" not in done.err


def test_ui_refuses_a_place_that_holds_something_else(swale):
    swale.write("notes.txt", "mine")
    assert "is not a store" in swale("ui", "--store", swale.folder, "--port", 0, code=1).err


def test_without_the_extra_the_import_names_it(swale):
    code = "import sys; sys.modules['litestar'] = None; import swale.web.server"
    started = swale.start(program=(sys.executable, "-c", code))
    assert started.process.wait() == 1
    assert "MissingExtra: the web interface needs the `web` extra" in started.err


def test_a_daemons_server_is_a_child_that_is_replaced_and_ends_with_it(swale):
    swale.write("litestar.py", "raise SystemExit('the server imported a file of the project')")
    daemon = swale.start("daemon", "--ui", "--port", 0, program=(sys.executable, "-P", "-m", "swale"))
    url, token = link_in(daemon.says("token=").out)
    assert get(f"{url}/healthz").status_code == 200
    first = server_of(daemon.process.pid)
    assert token not in " ".join([*first.cmdline(), *first.environ().values()])
    first.kill()
    daemon.says("the web server ended")
    assert [each["kind"] for each in get(f"{url}/api/v1/engines", token).json()["items"]] == ["daemon"]
    second = server_of(daemon.process.pid)
    daemon.stop(signal.SIGKILL, code=-signal.SIGKILL)
    eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
    assert "Traceback" not in daemon.err


def test_healthz_follows_the_daemon_and_tells_strangers_nothing(lab, capsys):
    lab.run(define("g", asset("a")))
    said = [Health(True, True, None)]
    with background(lab.client, port=0, health=lambda: said[-1]):
        url, token = link_in(capsys.readouterr().out)
        eventually(lambda: get(f"{url}/healthz").json() == {"status": "standby"})
        said.append(Health(False, False, "the disk is full"))
        eventually(lambda: get(f"{url}/healthz").status_code == 503)
        assert get(f"{url}/healthz").json() == {"status": "unhealthy"}
        assert "cannot do its work: the disk is full" in Page(get(url, token).text).text
        assert "swale_healthy 0\n" in get(f"{url}/metrics", token).text
    assert server_of(os.getpid()) is None


def test_a_store_that_cannot_be_read_is_503_everywhere(lab, site):
    assert site.get("/healthz").status_code == 200
    lab.store.close()
    assert site.get("/healthz").status_code == 503
    assert "is closed" in site.api("/graphs", 503)["error"]
    assert "The store cannot be read" in site.page("/", 503).text
    assert "swale_healthy 0\n" in site.get("/metrics").raise_for_status().text


@pytest.mark.parametrize("kind", ["postgresql", "s3"])
def test_a_daemon_on_a_remote_store_is_steered_through_its_own_server(swale, new_location, kind):
    swale.store = new_location(kind)
    swale("publish", swale.define(shell("a", "echo hello >&2")))
    daemon = swale.start("daemon", "--ui", "--port", 0)
    url, token = link_in(daemon.says("token=").out)
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    ) as web:
        web.post("/api/v1/graphs/g/runs", json={"partitions": ["none"]}).raise_for_status()
        eventually(lambda: web.get("/api/v1/graphs/g/runs/none").json().get("state") == "complete")
        eventually(lambda: "hello</pre>" in web.get("/graphs/g/runs/none").text.replace("\n", ""))
        with Client(swale.store) as client:
            assert client.connection.ledger.store.url in Page(web.get("/").text).text
    daemon.stop()
