"""A slow or failing store holds a program up for a while at most."""

import threading

import pytest

from support.attempts import until
from swale.engine import local
from swale.errors import StoreError
from swale.limits import MIB
from swale.operators import log
from swale.operators.job import Succeeded

FLOOD = "head -c 8000000 /dev/zero >&2; touch printed"


@pytest.fixture
def uploads(bench, monkeypatch):
    """Makes the store a distant one, whose appends wait for this event."""
    event, append = threading.Event(), bench.store.blobs.append
    monkeypatch.setattr(bench.store, "local", False)
    monkeypatch.setattr(bench.store.blobs, "append", lambda *arguments: event.wait() and append(*arguments))
    yield event
    event.set()


def test_a_program_waits_for_a_slow_store_and_loses_nothing(bench, uploads, monkeypatch):
    writers, writer = [], local.LogWriter
    monkeypatch.setattr(local, "LogWriter", lambda *where: writers.append(writer(*where)) or writers[0])
    outcome = bench.start(job := bench.shell(FLOOD))
    until(lambda: writers and writers[0].backlog > log.BACKLOG)
    assert bench.run(bench.shell("sleep 0.2")) == Succeeded()
    assert writers[0].backlog < log.BACKLOG + MIB
    assert not (bench.workdir / "printed").exists()
    uploads.set()
    assert outcome.result() == Succeeded()
    assert bench.log(job) == bytes(8_000_000)


def test_a_store_that_takes_nothing_does_not_hang_the_program(bench, uploads, monkeypatch):
    monkeypatch.setattr(log, "PATIENCE", 0.05)
    outcome = bench.start(bench.shell(FLOOD))
    until((bench.workdir / "printed").exists)
    assert not outcome.done()
    uploads.set()
    assert outcome.result() == Succeeded()


def test_a_log_that_cannot_be_written_fails_no_attempt(bench, monkeypatch):
    def full(name, data):
        raise StoreError("No space left on device")

    monkeypatch.setattr(bench.store.blobs, "append", full)
    assert bench.run(bench.shell(f"{FLOOD}; echo 1")) == Succeeded(b"1")
