import random
import threading

import pytest

from support.store_processes import eventually
from swale import limits
from swale.errors import StoreError
from swale.store.logs import LogWriter, log_size, read_log

NAME = "graph/20260915/node/1"
END = 8000


@pytest.fixture
def store(store_url, opened, monkeypatch):
    monkeypatch.setattr(limits, "LOG_END_BYTES", END)
    return opened(store_url)


@pytest.fixture
def remote(new_location, opened, monkeypatch):
    """A store that is not local, and whose appends wait for `remote.gate`."""
    monkeypatch.setattr(limits, "LOG_END_BYTES", END)
    store = opened(new_location("directory"))
    store.local, store.gate, append = False, threading.Event(), store.blobs.append
    monkeypatch.setattr(store.blobs, "append", lambda *args: (store.gate.wait(30), append(*args)))
    return store


def write(store, *pieces):
    log = LogWriter(store, NAME)
    for piece in pieces:
        log.write(piece)
    finish(log)


def finish(log):
    if uploaded := log.close():
        uploaded.result()
    assert log.backlog == 0


def read_all(store, size=3000):
    whole, offset = b"", 0
    while True:
        data, offset = read_log(store, NAME, offset, size)
        if not data:
            assert offset == log_size(store, NAME)
            return whole
        whole += data


def kept_of(data):
    gap = len(data) - 2 * END
    return data[:END] + f"\n[swale: {gap:,} bytes left out]\n".encode() + data[-END:] if gap > 0 else data


def test_an_empty_log_creates_nothing(store):
    log = LogWriter(store, NAME)
    log.write(b"")
    assert log.close() is None
    assert list(store.blobs.names()) == []
    assert (log_size(store, NAME), read_log(store, NAME, 5)) == (0, (b"", 5))


def test_a_log_can_be_followed_before_it_is_closed_and_a_second_writer_appends(store):
    log = LogWriter(store, NAME)
    log.write(b"one\xff")
    assert eventually(lambda: read_log(store, NAME)[0]) == b"one\xff"
    log.write(b"two")
    finish(log)
    write(store, b"three")
    assert read_log(store, NAME, 4) == (b"twothree", 12)
    store.blobs.delete("logs/graph/20260915")
    assert log_size(store, NAME) == 0


@pytest.mark.parametrize("size", [2 * END, 2 * END + 1, 7 * END + 13])
def test_a_log_keeps_its_two_ends_and_says_how_much_is_left_out(store, size):
    data = random.Random(size).randbytes(size)
    first = size // 3
    write(store, data[:first])
    write(store, *(data[start : start + 777] for start in range(first, size, 777)))
    assert read_all(store) == kept_of(data)
    assert log_size(store, NAME) == size
    assert read_log(store, NAME, size - 5) == (data[-5:], size)
    assert sum(store.blobs.sizes("logs").values()) <= 2.25 * END


def test_writing_to_a_stalled_store_neither_blocks_nor_fills_memory(remote):
    data, log = random.Random(0).randbytes(100 * END), LogWriter(remote, NAME)
    for start in range(0, len(data), 500):
        log.write(data[start : start + 500])
        assert 0 < log.backlog <= 6 * END
    uploaded = log.close()
    assert not uploaded.done()
    remote.gate.set()
    uploaded.result()
    assert read_all(remote) == kept_of(data)


def test_many_logs_share_a_few_threads_that_end(remote):
    logs = [LogWriter(remote, f"g/p/n/{number}") for number in range(100)]

    def uploaders():
        return [thread for thread in threading.enumerate() if thread.name == "swale-logs"]

    for log in logs:
        log.write(b"x")
    uploads = [log.close() for log in logs]
    assert 1 <= len(uploaders()) <= 16
    remote.gate.set()
    for upload in uploads:
        upload.result()
    assert len(remote.blobs.sizes("logs")) == 100
    eventually(lambda: not uploaders())


def test_bytes_that_the_store_refuses_are_dropped_and_the_log_says_so(store, monkeypatch):
    refusals, append = [StoreError("no room")], store.blobs.append

    def refuse_once(name, data):
        if refusals:
            raise refusals.pop()
        append(name, data)

    write(store, b"before")
    monkeypatch.setattr(store.blobs, "append", refuse_once)
    write(store, b"dropped")
    assert read_all(store) == b"before\n[swale: up to 7 bytes lost: no room]\n"
