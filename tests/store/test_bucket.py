import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.proxy import Proxy
from support.store_processes import Child, eventually, ignore, shorten_leases
from swale.errors import NotFound, Refused, StoreError, UserError
from swale.store.interface import Batch, Conflict, Occupied
from swale.store.logs import LogWriter, read_log
from swale.store.opening import open_store

slatedb = pytest.importorskip("slatedb.uniffi")

from swale.store.bucket import inbox, reading, term, turns  # noqa: E402
from swale.store.bucket.objects import Objects  # noqa: E402
from swale.store.bucket.slate import Slate  # noqa: E402

HOLD = """
    store = open_store(url, create=True)
    store.join("first", lambda seconds: None)
    store.commit(Batch(writes={"a": b"first"}))
    print("joined"), input()
"""


@pytest.fixture
def url(new_location, monkeypatch):
    monkeypatch.setattr(term, "POLL_SECONDS", 0.1)
    return new_location("s3")


@pytest.fixture
def proxy(minio):
    with Proxy(minio.port) as proxy:
        yield proxy


@pytest.fixture
def opened(proxy, opened):
    """Stores are closed before the proxy is."""
    return opened


@pytest.fixture
def through_proxy(minio, proxy, url, opened, monkeypatch):
    """Opens the store so that its requests pass the proxy."""

    def open_it(create=True):
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ENDPOINT", minio.environment(port=proxy.port)["AWS_ENDPOINT"])
            return opened(url, create)

    return open_it


@pytest.fixture
def other_host(tmp_path):
    """The environment of a process whose file locks this one cannot see."""
    return lambda: {**os.environ, "TMPDIR": str(tmp_path)}


@pytest.fixture
def slate(url):
    slate = Slate(url)
    yield slate
    slate.close()


def names(url, folder=""):
    return [listed.name for listed in Objects(url).under(folder)]


def about_records(proxy):
    return [(method, target) for method, target in proxy.requests if "records" in target]


def admin(slate):
    return slatedb.AdminBuilder(slate.path, slate.bucket).build()


def test_opening_and_reading_write_no_object(url, opened, proxy, through_proxy):
    with pytest.raises(NotFound):
        through_proxy(create=False)
    writer = opened(url)
    writer.join("engine", ignore)
    writer.commit(Batch(writes={"a": b"1"}))
    reader = through_proxy()
    reader.watch(lambda: None)
    assert reader.scan("") == list(reader.dump()) == [("a", b"1")]
    assert (reader.alive(["engine"]), read_log(reader, "g/p")) == ({"engine"}, (b"", 0))
    writer.commit(Batch(writes={"a": b"2"}))
    eventually(lambda: reader.get("a") == b"2")
    reader.close()
    assert {method for method, _ in proxy.requests} == {"GET", "HEAD"}


def test_a_reader_that_is_not_used_stops_polling(url, opened, monkeypatch):
    monkeypatch.setattr(reading, "_IDLE_SECONDS", 0.1)
    store = opened(url)
    store.commit(Batch(writes={"a": b"1"}))
    reader = opened(url)
    eventually(lambda: reader._follower._reader is None)
    assert reader.get("a") == b"1"


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("swale/manifest/00000000000000000001.manifest", b"?", "Rust swale"),
        ("data.csv", b"a,b", "other files, such as `data.csv`"),
        ("swale-store.json", b'{"format": 2}', "upgrade swale"),
        ("swale-store.json", b"[]", "that swale did not write"),
    ],
)
def test_what_is_not_our_store_is_refused_untouched(url, name, contents, message):
    Objects(url).put(name, contents)
    with pytest.raises(Refused, match=message):
        open_store(url, create=True)
    assert names(url) == [name]


@pytest.mark.parametrize(("kind", "absent"), [("s3", "s3://absent/a"), ("azure", "az://absent/a")])
def test_a_missing_bucket_is_named(new_location, kind, absent):
    new_location(kind)
    with pytest.raises(NotFound, match="create the bucket first"):
        open_store(absent, create=True)


def test_wrong_credentials_are_an_error_that_does_not_show_them(url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(StoreError, match="403") as error:
        open_store(url)
    assert "wrong-secret" not in str(error.value)


def test_a_service_that_ignores_conditions_is_refused(url, proxy, through_proxy):
    def accept_anyway(request, data):
        accepted = b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'
        return accepted if data.startswith(b"HTTP/1.1 412") else data

    proxy.answer = accept_anyway
    with pytest.raises(Refused, match="conditional writes"):
        through_proxy()
    assert names(url) == []
    open_store(url, create=True).close()
    with pytest.raises(Refused, match="conditional writes"):
        through_proxy().join("engine", ignore)


def test_a_commit_of_the_holder_is_one_request_and_absent_keys_need_none(url, opened, proxy, through_proxy):
    with open_store(url, create=True) as earlier:
        earlier.commit(Batch(writes={f"run/{number:04}": b"old" for number in range(0, 2000, 2)}))
    store = through_proxy()
    store.join("engine", ignore)
    store.commit(Batch({"run/0001": None}, {"seq": b"0"}, {"n": 1}))
    store.scan("run/")
    proxy.requests.clear()
    for hop in range(1, 40):
        key = f"run/{2 * hop + 1:04}"
        store.commit(Batch({"seq": b"%d" % (hop - 1), key: None}, {"seq": b"%d" % hop, key: b""}, {"n": 1}))
        assert store.get(f"run/{hop}x") is None
        assert len(store.scan("run/000")) >= 5
    housekeeping = re.compile(r"manifest|compactions|list-type|boundary|compacted.*PUT")
    asked = [
        (method, target)
        for method, target in about_records(proxy)
        if not housekeeping.search(target + method)
    ]
    assert [(method, "/wal/" in target) for method, target in asked] == [("PUT", True)] * 39


def test_reads_side_by_side_fetch_a_block_once(url, opened, proxy, through_proxy):
    with open_store(url, create=True) as earlier:
        earlier.commit(Batch(writes={"run/a": b"1"}))
    store, proxy.latency, all_there = through_proxy(), 0.05, threading.Barrier(8, timeout=30)

    def read():
        all_there.wait()
        return store.get("run/a")

    proxy.requests.clear()
    assert list(store.gather([read] * all_there.parties)) == [b"1"] * all_there.parties
    # At most the table's filter, its index and the block.
    assert 1 <= sum("/compacted/" in target for _, target in proxy.requests) <= 3


def test_no_read_goes_on_after_the_error_of_one_beside_it(url, opened, proxy, through_proxy):
    store, both_begun, ended = through_proxy(), threading.Barrier(2, timeout=30), []
    proxy.latency = 0.05

    def fail():
        both_begun.wait()
        raise NotFound("no such thing")

    def read():
        both_begun.wait()
        ended.append(store.blobs.sizes("logs"))

    with pytest.raises(NotFound, match="no such thing"):
        list(store.gather([fail, read]))
    assert ended == [{}]


def test_a_second_engine_is_told_who_holds_the_store_and_gets_it_when_that_one_dies(url, opened, monkeypatch):
    shorten_leases(monkeypatch, 600)
    with Child(url, HOLD) as child:
        assert child.hear() == "joined"
        store = opened(url)
        with pytest.raises(Occupied, match=rf"pid {child.process.pid} on \S+, since 20\d\d-"):
            store.join("second", ignore)
    assert store.alive(["first"]) == set()
    store.join("second", ignore)
    store.commit(Batch({"a": b"first"}, {"a": b"second"}))


def test_an_engine_waits_for_a_commands_brief_turn(url, opened, monkeypatch):
    shorten_leases(monkeypatch)
    monkeypatch.setattr(turns, "_LINGER_SECONDS", 1.0)
    opened(url).commit(Batch(writes={"a": b"1"}))
    engine = opened(url)
    engine.join("engine", ignore)
    assert engine.get("a") == b"1"


def test_a_handed_in_commit_gets_its_conflict_and_leaves_no_object_behind(url, opened):
    holder, other = opened(url), opened(url)
    holder.join("engine", ignore)
    holder.commit(Batch(writes={"a": b"1"}))
    with pytest.raises(Conflict) as conflict:
        other.commit(Batch({"a": None, "b": None, "c": b""}, {"b": b""}))
    assert conflict.value.keys == {"a", "c"}
    assert other.scan("") == holder.scan("") == list(other.dump()) == [("a", b"1")]
    assert names(url, "requests") == names(url, "answers") == []


def test_a_request_that_was_applied_and_not_answered_is_not_applied_again(url, opened, proxy, through_proxy):
    holder, other = through_proxy(), opened(url)
    presence = holder.join("engine", ignore)
    proxy.forward = lambda data: data.replace(b"/answers/", b"/refused/")
    with ThreadPoolExecutor(1) as thread:
        handed_in = thread.submit(other.commit, Batch({"a": None}, {"a": b"1"}, {"n": 1}))
        eventually(lambda: sum("/answers/" in target for _, target in proxy.requests) >= 2)
        assert not handed_in.done()
        presence.leave()
        handed_in.result()
    assert other.get_many(["a", "n"]) == [b"1", b"1"]


def test_old_receipts_and_unclaimed_answers_are_swept_and_junk_is_dropped(url, opened, monkeypatch):
    monkeypatch.setattr(inbox, "_RECEIPT_SECONDS", 0.3)
    holder = opened(url)
    Objects(url).put("requests/0", b"junk")
    inbox.Request(Objects(url), Batch(counts={"n": 1}))
    holder.join("engine", ignore)
    eventually(lambda: holder.get("n") and not names(url, "requests") and not names(url, "answers"))
    assert holder.get("n") == b"1"


def test_a_caller_takes_over_from_a_holder_that_died_on_another_host(url, opened, other_host, monkeypatch):
    shorten_leases(monkeypatch, 2)
    with Child(url, HOLD, other_host()) as child:
        assert child.hear() == "joined"
    store = opened(url)
    assert store.alive(["first"]) == {"first"}
    store.commit(Batch({"a": b"first"}, {"a": b"second"}))
    assert store.get("a") == b"second"


@pytest.mark.parametrize("lease", ["lapses", "seems to run"])
def test_a_writer_that_is_frozen_replaced_and_woken_after_garbage_collection_commits_nothing(
    url, opened, slate, monkeypatch, lease
):
    """In the second case the writer's clock misses the pause, as on a suspended host: the fence is left."""
    shorten_leases(monkeypatch, 1.5)
    code = f"""
        if {lease != "lapses"}:
            leases.LEASE_SECONDS = leases.RENEW_SECONDS = 600
        store = open_store(url, create=True)
        store.join("first", lambda seconds: None)
        store.commit(Batch(writes={{"registration": b"first", "old": b"1"}}))
        print("joined"), input()
        for _ in range(2):
            try:
                store.commit(Batch({{"registration": b"first"}}, {{"zombie": b"1", "old": b"2"}}))
                print("committed")
            except StoreError:
                print("refused")
    """
    with Child(url, code) as child:
        assert child.hear() == "joined"
        child.freeze()
        successor = opened(url)
        presence = eventually(lambda: try_to_join(successor))
        successor.commit(Batch(writes={"registration": None, "old": None, "new": b"1"}))
        presence.leave()
        successor.join("third", ignore).leave()
        logged = names(url, "records/wal")
        at_once = slatedb.GarbageCollectorDirectoryOptions(min_age_ms=0, dry_run=False)
        folders = ("manifest_options", "wal_options", "compacted_options", "compactions_options")
        slate.call(
            admin(slate).run_gc_once(slatedb.GarbageCollectorOptions(**dict.fromkeys(folders, at_once)))
        )
        assert len(names(url, "records/wal")) < len(logged)
        child.tell()
        child.thaw()
        assert [child.hear(), child.hear()] == ["refused", "refused"]
        assert child.process.wait() == 0
    assert opened(url).scan("") == [("new", b"1")]


def try_to_join(store):
    try:
        return store.join("second", ignore)
    except Occupied:
        return None


def test_an_outage_loses_the_lease_fails_commits_and_the_engine_can_join_again(
    proxy, through_proxy, monkeypatch
):
    shorten_leases(monkeypatch, 1.5)
    store, told = through_proxy(), []
    store.join("engine", told.append)
    store.commit(Batch(counts={"n": 1}))
    proxy.answer = lambda request, data: None
    with pytest.raises(StoreError):
        store.commit(Batch(counts={"n": 1}))
    eventually(lambda: told[-1] == 0)
    proxy.answer = lambda request, data: data
    with pytest.raises(StoreError, match="lost its lease"):
        store.commit(Batch(counts={"n": 100}))
    assert store.alive(["engine"]) == set()
    shorten_leases(monkeypatch, 10)
    store.join("afresh", ignore)
    assert store.get("n") == b"2", "the commit landed, once, though its reply was lost"
    store.commit(Batch(counts={"n": 1}))


def test_single_lost_replies_cost_neither_the_lease_nor_a_commit_and_double_no_log(
    url, proxy, through_proxy, monkeypatch
):
    shorten_leases(monkeypatch, 10)
    store, told, lose = through_proxy(), [], {b"lease.json", b"/wal/", b"/blobs/"}
    store.join("engine", told.append)

    def lose_one_of_each(request, data):
        line = request.partition(b"\r\n")[0]
        for kind in [kind for kind in lose if line.startswith(b"PUT") and kind in line]:
            lose.remove(kind)
            return None
        return data

    proxy.answer = lose_one_of_each
    store.commit(Batch(counts={"n": 1}))
    store.blobs.append("logs/a", b"once")
    eventually(lambda: not lose)
    renewals = len(told)
    eventually(lambda: len(told) > renewals + 1)
    assert all(told)
    assert (store.get("n"), store.blobs.read("logs/a", 0, 99)) == (b"1", b"once")


def test_short_lived_writers_do_not_pile_up_tables(url, slate):
    for number in range(10):
        with open_store(url, create=True) as store:
            store.commit(Batch(writes={f"k/{number}": b"", f"k/{number - 2}": None}))
    manifest = slate.call(admin(slate).read_manifest(None))
    assert len(manifest.l0) < 8
    with open_store(url) as store:
        assert store.scan("k/", reverse=True) == [("k/9", b""), ("k/8", b"")]


def test_a_reader_sees_whole_commits_while_a_busy_writer_flushes(url, opened, monkeypatch):
    monkeypatch.setattr(reading, "_FOLLOW_MILLISECONDS", 20)
    writer, reader, done = opened(url), opened(url), threading.Event()
    writer.join("engine", ignore)

    def write():
        while not done.is_set():
            writer.commit(Batch(counts={"a": 1, "z": 1}))

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write)
        try:
            seen = 0
            while seen < 200:
                (value,) = set(reader.get_many(["a", "z"] * 300))
                assert int(value or 0) >= seen
                seen = int(value or 0)
        finally:
            done.set()
        writing.result()
    assert names(url, "records/compacted")


def test_a_slow_log_is_not_an_object_a_line(url, opened):
    store = opened(url)
    for number in range(20):
        log = LogWriter(store, "g/p/n/1")
        log.write(b"line %d\n" % number)
        log.close().result()
    assert len(names(url, "blobs")) == 1


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("AWS_ENDPOINT", lambda value: value.removeprefix("http://")),
        ("AWS_ENDPOINT", "{} ".format),
        ("AWS_ALLOW_HTTP", lambda value: ""),
        ("AWS_ACCESS_KEY_ID", "{}\n".format),
        ("AWS_REGION", "{}\r".format),
    ],
)
def test_a_variable_that_cannot_go_into_a_request_is_named(url, monkeypatch, name, spoil):
    monkeypatch.setenv(name, spoil(os.environ[name]))
    with pytest.raises(UserError, match=name):
        open_store(url, create=True)


def test_a_write_that_follows_a_refused_one_survives_the_closing_of_its_connection(url):
    objects = Objects(url)
    objects.put("a", b"first")
    assert not any(objects.swap("a", b"second", None) for _ in range(150))
    assert objects.get("a").data == b"first"


def test_values_are_handed_to_slatedb_whole_and_not_a_byte_at_a_time():
    assert slatedb.slatedb._UniffiRustBufferBuilder.write.__module__ == Slate.__module__
