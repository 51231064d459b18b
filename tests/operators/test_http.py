import contextlib
import gzip
import json
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from support.attempts import until, value
from support.http_server import HttpServer, Reply
from swale.limits import MIB
from swale.operators.job import Failed, NotYet, Stopped

POLL = {"path": "job.state", "done": ["ok", 1], "failed": ["bad"], "interval": "30s", "timeout": "1h"}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for kind in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{kind}_proxy", raising=False)
        monkeypatch.delenv(f"{kind.upper()}_PROXY", raising=False)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:
        yield lambda *replies: servers.enter_context(HttpServer(*replies))


def ask(bench, url, job=None, **params):
    return bench.run(bench.job("http", {"url": url} | params, **(job or {})))


def test_a_request_arrives_as_written_with_an_idempotency_key(bench, serve):
    server = serve(Reply(201, {"rows": 3}))
    outcome = ask(bench, f"{server.url}/a%2Fb é?s=%2F%7e", method="POST", headers={"X-A": "1"}, body="hello")
    assert value(outcome) == {"status": 201, "body": {"rows": 3}}
    [request] = server.requests
    assert (request.method, request.path, request.body) == ("POST", "/a%2Fb%20%C3%A9?s=%2F%7e", b"hello")
    assert (request.headers["X-A"], request.headers["Idempotency-Key"]) == ("1", "key-1")
    assert "Content-Type" not in request.headers


def test_the_users_own_key_and_spelling_of_the_method_win(bench, serve):
    server = serve()
    ask(bench, server.url, method="post", headers={"idempotency-key": "mine"})
    assert server.requests[0].headers.get_all("Idempotency-Key") == ["mine"]
    assert server.requests[0].method == "post"


def test_values_stay_data_in_the_url_and_the_body(bench, serve):
    server, text = serve(), 'a/b?c&"d"'
    url, body = server.url + "/{{ upstream.up }}", '{"t": "{{ upstream.up }}", "run": {{ run.summary }}}'
    ask(bench, url, {"inputs": {"up": text}}, method="PUT", body=body)
    assert server.requests[0].path == "/a%2Fb%3Fc%26%22d%22"
    sent = json.loads(server.requests[0].body)
    assert (sent["t"], sent["run"]["node"]) == (text, "n")


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        (Reply(200, "plain text\n"), "plain text\n"),
        (Reply(204), None),
        (Reply(200, " \n"), None),
        (Reply(200, b"{\xb2"), "{\ufffd"),
        (Reply(200, gzip.compress(b"[1]"), {"Content-Encoding": "gzip"}), [1]),
    ],
)
def test_a_body_is_json_or_else_text(bench, serve, reply, body):
    assert value(ask(bench, serve(reply).url)) == {"status": reply.status, "body": body}


@pytest.mark.parametrize(
    ("status", "transient"),
    [(500, True), (503, True), (429, True), (400, False), (404, False), (408, False), (302, False)],
)
def test_the_status_decides_whether_a_failure_is_transient(bench, serve, status, transient):
    url = serve(Reply(status, "x" * 600 + "why")).url
    assert ask(bench, url) == Failed(f"`GET {url}` returned {status}: {'x' * 509}why", transient)


def test_a_closed_port_is_transient(bench):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        outcome = ask(bench, url)
    assert outcome.error.startswith(f"`GET {url}` failed: ")
    assert outcome.transient


def test_a_body_that_breaks_off_is_transient(bench, serve):
    server = serve(Reply(200, "[1", {"Content-Length": 9, "Connection": "close"}))
    assert ask(bench, server.url).transient


@pytest.mark.parametrize(
    "url", ["not a url", "ftp://127.0.0.1/x", "http://", "http://127.0.0.1:port/", "http://["]
)
def test_a_bad_url_fails_for_good(bench, url):
    outcome = ask(bench, url)
    assert outcome.error.startswith(f"`GET {url}` is not a valid request: ")
    assert not outcome.transient


@pytest.mark.parametrize("header", ["a\r\nB: c", "{{ upstream.up }}"])
def test_a_line_break_in_a_header_is_refused(bench, serve, header):
    server = serve()
    outcome = ask(bench, server.url, {"inputs": {"up": "a\r\nB: c"}}, headers={"A": header})
    assert not outcome.transient
    assert not server.requests


def test_retry_after_is_passed_on(bench, serve):
    soon = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    server = serve(*(Reply(429, headers={"Retry-After": text}) for text in ("7", soon, "9" * 400, "soon")))
    waits = [ask(bench, server.url).retry_after for _ in range(4)]
    assert waits == [7, pytest.approx(3600, abs=60), 86_400, None]


def test_the_timeout_covers_the_body(bench, serve):
    url = serve(Reply(200, "late", stall=True)).url
    failure = Failed(f"`GET {url}` failed: no complete response within 0.1s", transient=True)
    assert ask(bench, url, timeout="100ms") == failure


def test_a_request_can_be_stopped(bench, serve):
    server = serve(Reply(200, "late", stall=True))
    outcome = bench.start(job := bench.job("http", {"url": server.url}))
    until(lambda: server.requests)
    bench.stop(job)
    assert isinstance(outcome.result(), Stopped)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_body_over_the_limit_is_refused(bench, serve, compressed):
    body = b"x" * (16 * MIB + 1)
    reply = (
        Reply(200, gzip.compress(body, 1), {"Content-Encoding": "gzip"}) if compressed else Reply(200, body)
    )
    outcome = ask(bench, serve(reply).url)
    assert "over the limit of 16 MiB" in outcome.error
    assert not outcome.transient


def test_a_redirect_keeps_headers_on_its_host_and_takes_none_to_another(bench, serve):
    other = serve(Reply(200, "there"))
    first = serve(Reply(307, headers={"Location": "/next"}), Reply(307, headers={"Location": other.url}))
    headers = {"Authorization": "Bearer a", "X-Api-Key": "b", "Content-Type": "text/plain"}
    assert value(ask(bench, first.url, method="POST", headers=headers, body="hi"))["body"] == "there"
    assert (first.requests[1].path, first.requests[1].headers["X-Api-Key"]) == ("/next", "b")
    [arrived] = other.requests
    assert (arrived.method, arrived.body, arrived.headers["Content-Type"]) == ("POST", b"hi", "text/plain")
    assert not {"Authorization", "X-Api-Key"} & set(arrived.headers)


def test_a_see_other_is_followed_with_get(bench, serve):
    server = serve(Reply(303, headers={"Location": "result"}), Reply())
    ask(bench, f"{server.url}/jobs/", method="POST", body="hi")
    last = server.requests[1]
    assert (last.method, last.path, last.body) == ("GET", "/jobs/result", b"")


def test_a_redirect_loop_ends(bench, serve):
    server = serve(Reply(302, headers={"Location": "/"}))
    assert "more than 10 redirects" in ask(bench, server.url).error
    assert len(server.requests) == 11


def test_attempts_share_a_connection_and_no_cookie(bench, serve):
    server = serve(Reply(headers={"Set-Cookie": "a=b"}))
    for _ in range(2):
        ask(bench, f"http://localhost:{server.port}")
    assert server.requests[0].client_port == server.requests[1].client_port
    assert "Cookie" not in server.requests[1].headers


def test_the_proxy_variables_are_obeyed(bench, serve, monkeypatch):
    proxy, server = serve(Reply(200, "proxied")), serve(Reply(200, "direct"))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("no_proxy", "localhost")
    assert value(ask(bench, f"{server.url}/x"))["body"] == "proxied"
    assert proxy.requests[0].path == f"{server.url}/x"
    assert value(ask(bench, f"http://localhost:{server.port}"))["body"] == "direct"


def test_secrets_in_a_url_or_a_response_stay_out_of_the_error(bench, serve, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "top/secret+1")
    server = serve(lambda request: Reply(401, f"{request.path} {'.' * 505}"))
    job = bench.job("http", {"url": f"http://me:pw@127.0.0.1:{server.port}/?t={{{{ env.API_TOKEN }}}}"})
    error = bench.run(job).error
    assert error.startswith(f"`GET http://me:***@127.0.0.1:{server.port}/?t=***` returned 401: ?t=*** .")
    assert b"secret" not in bench.log(job)
    assert server.requests[0].headers["Authorization"] == "Basic bWU6cHc="


def poll(bench, serve, state, waited=0.0, headers=None):
    url = serve(Reply(200, {"job": {"state": state}}, headers or {})).url
    return ask(bench, url, {"waited": waited}, poll=POLL)


def test_a_poll_goes_on_until_the_value_is_done(bench, serve):
    assert poll(bench, serve, "running") == NotYet(30, '`job.state` is "running"')
    assert isinstance(poll(bench, serve, True), NotYet)
    assert poll(bench, serve, "running", headers={"Retry-After": "90"}).delay == 90
    assert value(poll(bench, serve, "ok", waited=9999)) == {"status": 200, "body": {"job": {"state": "ok"}}}


def test_a_poll_fails_on_a_failed_value_or_on_none(bench, serve):
    failed = poll(bench, serve, "bad")
    assert failed.error.endswith('reports a failure: `job.state` is "bad"')
    absent = ask(bench, serve(Reply(200, {"job": 1})).url, poll=POLL)
    assert absent.error.endswith('returned no value at `job.state`: {"job":1}')
    assert not failed.transient
    assert not absent.transient


def test_the_last_poll_falls_on_the_deadline(bench, serve):
    assert 0 < poll(bench, serve, "running", waited=3580).delay <= 20
    late = poll(bench, serve, "running", waited=3600)
    assert "was not done within 3600s" in late.error
    assert late.final


def test_json_after_a_byte_order_mark_is_json(bench, serve):
    assert value(ask(bench, serve(Reply(body='\ufeff{"rows": 3}')).url))["body"] == {"rows": 3}


@pytest.mark.parametrize("headers", [{"Content-Encoding": "gzip"}, {"Content-Length": "many"}])
def test_a_response_that_cannot_be_read_is_not_given_a_status(bench, serve, headers):
    reason = ask(bench, serve(Reply(body="plain text", headers=headers)).url).error.partition("` ")[2]
    assert reason.startswith("failed: the response cannot be read: ")
    assert "400" not in reason
