import os

import pytest

from support.attempts import value
from support.http_server import HttpServer, Reply
from swale.object_urls import object_store, split_url
from swale.operators.job import Failed, NotYet

FOUND = Reply(200, b"12345", {"Last-Modified": "Thu, 17 Sep 2026 13:48:19 GMT", "ETag": '"1"'})


def look(bench, url, **fields):
    return bench.run(bench.job("object_exists", {"url": url, "timeout": "1h"}, **fields))


@pytest.fixture
def cloud(monkeypatch):
    """Points every provider at one local server, with credentials that need no other."""
    with HttpServer(Reply(404)) as server:
        for name in list(os.environ):
            if name.upper().startswith(("AWS_", "AZURE_", "GOOGLE_")) or name.upper().endswith("_PROXY"):
                monkeypatch.delenv(name)
        account = '"private_key": "", "private_key_id": "", "client_email": "", "disable_oauth": true'
        for name, text in {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "id",
            "AWS_SECRET_ACCESS_KEY": "key",
            "AZURE_STORAGE_ENDPOINT": server.url,
            "AZURE_ALLOW_HTTP": "true",
            "AZURE_STORAGE_ACCOUNT_NAME": "account",
            "AZURE_STORAGE_ACCOUNT_KEY": "a2V5",
            "GOOGLE_SERVICE_ACCOUNT_KEY": f'{{"gcs_base_url": "{server.url}", {account}}}',
            "GOOGLE_ALLOW_HTTP": "true",
        }.items():
            monkeypatch.setenv(name, text)
        yield server


def test_a_file_is_waited_for_and_then_described(bench):
    path = bench.workdir / "20260915.csv"
    url = f"file://{bench.workdir}/{{{{ partition }}}}.csv"
    assert look(bench, url) == NotYet(60, f"no object at `file://{path}` yet")
    path.write_text("12345")
    os.utime(path, (0, 1_789_652_899.5))
    found = {"url": f"file://{path}", "size": 5, "last_modified": "2026-09-17T13:48:19Z"}
    assert value(look(bench, url, waited=99_999)) == found


@pytest.mark.parametrize("name", ["a b", "é?#", "100%", "a%20b", "day=1/x[0]"])
def test_a_name_from_a_reference_is_found_whatever_it_holds(bench, name):
    (bench.workdir / name).parent.mkdir(exist_ok=True)
    (bench.workdir / name).write_text("1")
    url = f"file://{bench.workdir}/{{{{ upstream.up }}}}"
    assert value(look(bench, url, inputs={"up": name}))["size"] == 1


def test_the_wait_ends_at_its_deadline(bench):
    url = f"file://{bench.workdir}/absent"
    assert look(bench, url, waited=2999).delay == 60
    assert 0 < look(bench, url, waited=3570).delay <= 30
    assert look(bench, url, waited=3600) == Failed(f"no object at `{url}` within 3600s", final=True)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("not a url", "is not a URL"),
        ("/data/x.csv", "is not a URL"),
        ("ftp://host/x", "does not open"),
        ("file://data/x.csv", "is absolute"),
        ("s3:///x", "names no bucket"),
        ("s3://bucket", "names no object"),
        ("s3://bucket/a//b", "does not open"),
    ],
)
def test_a_bad_url_fails_for_good(bench, cloud, url, words):
    outcome = look(bench, url)
    assert words in outcome.error
    assert not outcome.transient


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_a_poll_of_a_bucket_is_one_head_request(bench, cloud, scheme):
    cloud.replies = [Reply(404), FOUND]
    url = f"{scheme}://bucket/key"
    assert isinstance(look(bench, url), NotYet)
    assert value(look(bench, url)) == {"url": url, "size": 5, "last_modified": "2026-09-17T13:48:19Z"}
    assert [(request.method, request.path) for request in cloud.requests] == [("HEAD", "/bucket/key")] * 2


@pytest.mark.parametrize("status", [403, 503])
def test_an_error_of_the_store_is_transient(bench, cloud, status):
    cloud.replies = [Reply(status)]
    outcome = look(bench, "s3://bucket/key")
    assert outcome.error.startswith("the head of `s3://bucket/key` failed: ")
    assert str(status) in outcome.error
    assert "\n" not in outcome.error
    assert outcome.transient


def test_a_url_is_split_into_its_bucket_and_a_path(cloud):
    assert split_url("S3://bucket/a%20b/c/") == ("s3://bucket", "a b/c")
    assert split_url("file://localhost//a/../b") == ("file:///", "b")
    store, path = object_store("s3://bucket/a/b")
    assert (store.prefix, path) == (None, "a/b")
