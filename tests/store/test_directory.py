import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import apsw
import pytest

from support.store_processes import Child, eventually, ignore
from swale.errors import Refused, StoreError
from swale.limits import MIB
from swale.store.directory import database, mounts
from swale.store.interface import Batch, Busy
from swale.store.logs import LogWriter, read_log
from swale.store.opening import open_store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def store(path, opened):
    return opened(path)


def connect(path):
    return closing(apsw.Connection(str(path / "swale.db")))


def contents(path):
    return {
        each: (each.stat().st_mode, each.is_file() and each.read_bytes()) for each in [path, *path.rglob("*")]
    }


def test_a_store_is_private_also_in_an_empty_directory_that_was_not(path, opened):
    path.mkdir(0o755)
    opened(path)
    assert path.stat().st_mode & 0o777 == 0o700


def test_commits_are_synced_through_a_write_ahead_log(store, path):
    with closing(database.connect(str(path / "swale.db"))) as connection:
        assert [connection.pragma(name) for name in ("journal_mode", "synchronous", "fullfsync")] == [
            "wal",
            2,
            1,
        ]


def test_opening_and_reading_leave_the_files_as_they_were(path):
    with open_store(path, create=True) as store:
        store.commit(Batch(writes={"a": b"1"}))
    before = contents(path)
    with open_store(path) as store:
        assert (store.scan(""), store.alive(["x"]), read_log(store, "g/p")) == (
            [("a", b"1")],
            set(),
            (b"", 0),
        )
    assert contents(path) == before


def rust_store(path):
    for folder in ("swale/manifest", "definitions/current"):
        (path / folder).mkdir(parents=True)


def unrelated_files(path):
    (path / "notes.txt").write_text("mine")


def other_database(path):
    with connect(path) as connection:
        connection.execute("CREATE TABLE records (key, value)")


def no_database(path):
    (path / "swale.db").write_text("words " * 100)


def newer_store(path):
    open_store(path, create=True).close()
    with connect(path) as connection:
        connection.pragma("user_version", 2)


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        (rust_store, "Rust swale"),
        (unrelated_files, "other files, such as `notes.txt`"),
        (other_database, "another program's SQLite database"),
        (no_database, "not a database"),
        (newer_store, "has format 2, and this swale reads format 1: upgrade swale"),
    ],
)
def test_what_is_not_our_store_is_refused_untouched(path, fill, message):
    path.mkdir(0o755)
    fill(path)
    before = contents(path)
    for create in (False, True):
        with pytest.raises(Refused, match=message):
            open_store(path, create=create)
    assert contents(path) == before


def test_a_file_is_no_store(path):
    path.touch()
    with pytest.raises(Refused, match="is a file"):
        open_store(path, create=True)
    with pytest.raises(StoreError, match="Not a directory"):
        open_store(path / "inside", create=True)


def test_a_creation_that_was_cut_short_is_done_again(path, opened):
    (path / "blobs").mkdir(parents=True)
    (path / "swale.db.new").write_bytes(b"half")
    assert opened(path).scan("") == []


@pytest.mark.skipif(not os.path.exists(mounts.MOUNT_TABLE), reason="only Linux has a mount table in a file")
def test_a_network_file_system_is_refused(tmp_path, path, monkeypatch):
    device = tmp_path.stat().st_dev
    table = tmp_path / "mountinfo"
    table.write_text(f"36 25 {os.major(device)}:{os.minor(device)} / /a\\040b rw shared:1 - nfs4 nas:/ rw\n")
    monkeypatch.setattr(mounts, "MOUNT_TABLE", table)
    with pytest.raises(Refused, match=r"network file system \(nfs4\)"):
        open_store(path, create=True)
    assert not path.exists()


def test_a_locked_store_is_busy_or_waited_for_and_readers_pass_the_waiting_writer(store, path):
    with connect(path) as other, ThreadPoolExecutor(1) as thread:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(Busy):
            store.commit(Batch(writes={"a": b"1"}), wait=False)
        waiting = thread.submit(store.commit, Batch(writes={"a": b"2"}))
        eventually(waiting.running)
        for _ in range(100):
            assert store.get("a") is None
        assert not waiting.done()
        other.execute("ROLLBACK")
        waiting.result()
    assert store.get("a") == b"2"


def test_a_lock_that_is_never_freed_is_an_error_that_says_where_to_look(store, path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.05)
    with connect(path) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="suspended"):
            store.commit(Batch(writes={"a": b"1"}))


def test_eight_engines_that_never_pause_all_progress(store, path):
    code = """
        store, me = open_store(url), f"count/{os.getpid()}"
        while True:
            try:
                store.commit(Batch(counts={me: 1}), wait=False)
            except Busy:
                store.commit(Batch(counts={me: 1}))
    """
    with ExitStack() as stack:
        children = [stack.enter_context(Child(str(path), code)) for _ in range(8)]
        eventually(lambda: sum(int(count) >= 100 for _, count in store.scan("count/")) == 8)
        assert [child.process.poll() for child in children] == [None] * 8


def test_deleted_space_is_used_again(store, path):
    sizes = []
    for turn in range(12):
        values = {f"{turn:02}/{number}": b"x" * (5000 if number % 10 == 0 else 300) for number in range(3000)}
        store.commit(Batch(writes=values))
        store.commit(Batch(writes=dict.fromkeys(values, b"y" * 900)))
        store.commit(Batch(writes=dict.fromkeys(values)))
        sizes.append((path / "swale.db").stat().st_size)
    assert sizes[-1] <= sizes[3] * 1.1


def test_the_write_ahead_log_stays_bounded_beside_readers_that_overlap(store, path):
    store.commit(Batch(writes={"a": b"", "b": b"", "c": b""}))
    done = threading.Event()

    def read_without_a_gap():
        current = store.dump()
        while not done.wait(0.005):
            following = store.dump()
            next(following)
            current.close()
            current = following
        current.close()

    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read_without_a_gap)
        try:
            for number in range(150):
                store.commit(Batch(writes={"large": bytes([number]) * MIB}))
                assert (path / "swale.db-wal").stat().st_size < 80 * MIB
        finally:
            done.set()
        reading.result()


@pytest.fixture(params=["a small file system", "a limit on file size"])
def small_disk(request, tmp_path):
    if request.param == "a limit on file size":
        yield None
        return
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_said_loses_nothing_and_passes(small_disk, path):
    code = f"""
        import resource
        store, ballast = open_store(url, create=True), url + ".ballast"
        if {small_disk is not None}:
            open(ballast, "wb").write(bytes(3 << 20))
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
        done = 0
        try:
            while True:
                store.commit(Batch(writes={{f"k/{{done}}": bytes(20_000)}}, counts={{"count": 1}}))
                done += 1
        except StoreError as error:
            print(error)
        print(done, int(store.get("count")), len(store.scan("k/")))
        open(ballast, "wb").close()
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        store.commit(Batch(writes={{"after": bytes(200_000)}}))
        print("recovered")
    """
    with Child(str(path), code) as child:
        assert "the disk is full" in child.hear()
        done, counted, found = map(int, child.hear().split())
        assert done == counted == found > 0
        assert child.hear() == "recovered"
    with connect(path) as connection:
        assert connection.pragma("integrity_check") == "ok"


def test_a_log_that_cannot_be_written_says_so_when_it_can(store, path):
    log = LogWriter(store, "g/p/n/1")
    (path / "blobs/logs").touch()
    log.write(b"dropped")
    (path / "blobs/logs").unlink()
    log.write(b"kept")
    text = read_log(store, "g/p/n/1")[0]
    assert text.startswith(b"\n[swale: up to 7 bytes lost: cannot use")
    assert text.endswith(b"]\nkept")


def test_children_do_not_keep_a_dead_engine_alive_and_its_file_is_swept(store, path):
    code = """
        import subprocess
        open_store(url).join("parent", None)
        subprocess.Popen(["cat"], close_fds=False)
        if os.fork() == 0:
            print("forked")
        sys.stdin.read()
    """
    with Child(str(path), code) as child:
        assert child.hear() == "forked"
        assert store.alive(["parent"]) == {"parent"}
        child.kill()
        assert store.alive(["parent"]) == set()
    store.join("next", ignore).leave()
    assert list((path / "engines").iterdir()) == []


def test_only_a_signal_wakes_and_a_dead_or_frozen_watcher_harms_nobody(store, path):
    code = "open_store(url).watch(lambda: print('woken')), print('watching'), input(), print('told'), input()"
    with Child(str(path), code) as child:
        assert child.hear() == "watching"
        store.commit(Batch(writes={"quiet": b""}))
        child.tell()
        assert child.hear() == "told"
        child.freeze()
        (pipe,) = (path / "watchers").iterdir()
        with open(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as full, suppress(BlockingIOError):
            while full.write(b"!"):
                pass
        store.commit(Batch(signal=True))
        child.thaw()
        assert child.hear() == "woken"
    store.commit(Batch(signal=True))
    assert list((path / "watchers").iterdir()) == []


def test_deleting_blobs_leaves_no_empty_directory_and_does_not_trip_a_writer(store, path):
    def churn(partition):
        for _ in range(200):
            store.blobs.append(f"logs/g/{partition}/n/1/0", b"x")
            assert store.blobs.read(f"logs/g/{partition}/n/1/0", 0, 9) == b"x"
            store.blobs.delete(f"logs/g/{partition}")

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(churn, ["p", "q"]))
    assert list((path / "blobs").iterdir()) == []
