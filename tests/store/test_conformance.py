"""What every backend promises."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from support.store_processes import Child, eventually, ignore, shorten_leases
from swale import limits
from swale.errors import NotFound, StoreError
from swale.store.interface import Batch, Conflict
from swale.store.opening import open_store


@pytest.fixture
def store(any_store_url, opened):
    store = opened(any_store_url)
    store.join("engine", ignore)
    return store


def put(store, **values):
    store.commit(Batch(writes=values))


def test_a_missing_store_is_not_found_and_not_created(any_store_url):
    for _ in range(2):
        with pytest.raises(NotFound, match="there is no store at"):
            open_store(any_store_url)


def test_a_new_store_is_empty(any_store_url, opened):
    opened(any_store_url)
    store = opened(any_store_url, create=False)
    assert store.get_many(["a", "b"]) == [None, None]
    assert store.scan("") == list(store.dump()) == list(store.blobs.names()) == store.get_many([]) == []
    assert store.alive(["engine"]) == set()


def test_gathered_reads_come_in_order_up_to_the_first_that_fails(store):
    values = {f"key{number}": b"%d" % number for number in range(100)}
    put(store, **values)
    reads = [partial(store.get, key) for key in values]
    assert list(store.gather(reads)) == list(values.values())
    results = store.gather([reads[7], partial(store.blobs.download, "absent"), lambda: 1 / 0])
    assert next(results) == b"7"
    with pytest.raises(NotFound):
        next(results)


def test_values_come_back_as_they_were_and_an_empty_one_is_not_absent(store):
    put(store, empty=b"", bytes=bytes(range(256)))
    assert store.get_many(["bytes", "none", "empty", "bytes"]) == [
        bytes(range(256)),
        None,
        b"",
        bytes(range(256)),
    ]
    with pytest.raises(Conflict):
        store.commit(Batch({"empty": None}))
    store.commit(Batch({"empty": b""}, {"empty": None}))
    assert store.get("empty") is None


def test_keys_are_in_byte_order_and_a_prefix_is_no_pattern(store):
    keys = [f"k{chr(code)}x" for code in range(32, 127)]
    store.commit(Batch(writes=dict.fromkeys(["j", "l", *reversed(keys)], b"v")))
    assert [key for key, _ in store.scan("k")] == keys
    for prefix in ("k%", "k_", "k\\", "k'", "k*", "k~"):
        assert store.scan(prefix) == [(prefix + "x", b"v")]


def test_a_failed_commit_changes_nothing_and_names_every_failed_check(store):
    put(store, a=b"1", b=b"2", c=b"3")
    checks = {"a": b"1", "b": b"other", "c": None, "d": b"4", "e": None}
    with pytest.raises(Conflict) as conflict:
        store.commit(Batch(checks, {"a": None, "e": b"5", "f": b"6"}, {"n": 1}))
    assert conflict.value.keys == {"b", "c", "d"}
    assert store.scan("") == [("a", b"1"), ("b", b"2"), ("c", b"3")]


def test_random_histories_agree_with_a_dictionary(any_store_url):
    pick = random.Random(7)
    keys = ["".join(pick.choices("ab/~ ", k=pick.randint(1, 3))) for _ in range(40)]
    values = [None, None, b"", b"1", b"\0\xff", b"x" * 800, b"y" * 801, b"z" * 9000]
    model = {}

    def some(most):
        return pick.sample(keys, pick.randint(0, most))

    def commit(store):
        checks = {key: model.get(key) if pick.random() < 0.85 else pick.choice(values) for key in some(4)}
        counts = {f"n{pick.randrange(3)}": pick.randint(-(2**40), 2**40) for _ in range(pick.randrange(3))}
        writes = {key: pick.choice(values) for key in some(6) + list(checks)[::2]}
        if pick.random() < 0.1:
            writes["n0"] = pick.choice([None, b"-7"])
        if failed := {key for key, value in checks.items() if model.get(key) != value}:
            with pytest.raises(Conflict) as conflict:
                store.commit(Batch(checks, writes, counts))
            assert conflict.value.keys == failed
            return
        store.commit(Batch(checks, writes, counts))
        model.update(writes)
        model.update({key: b"%d" % (int(model.get(key) or 0) + amount) for key, amount in counts.items()})

    def read(store):
        prefix, start = pick.choice(keys)[: pick.randrange(3)], pick.choice([None, *some(2)])
        reverse, limit = pick.random() < 0.5, pick.choice([None, None, 0, 1, 3])
        rows = sorted(((key, value) for key, value in model.items() if value is not None), reverse=reverse)
        rows = [row for row in rows if row[0].startswith(prefix)]
        rows = [row for row in rows if start is None or (row[0] <= start if reverse else row[0] >= start)]
        assert store.scan(prefix, start=start, reverse=reverse, limit=limit) == rows[:limit]
        asked = [*some(5), "n0", "n1"]
        assert store.get_many(asked) == [model.get(key) for key in asked]

    for _ in range(3):
        with open_store(any_store_url, create=True) as store:
            for _ in range(20):
                read(store)
            store.join("engine", ignore)
            for _ in range(40):
                commit(store)
                read(store)


def test_the_largest_value_and_a_large_batch_fit(store):
    largest = random.Random(1).randbytes(limits.OUTPUT_BYTES)
    many = {f"k/{number:06}": b"%d" % number for number in range(12_000)}
    store.commit(Batch(writes={"large": largest, **many}))
    assert store.get("large") == largest
    assert store.scan("k/") == list(many.items())
    assert store.get_many(list(many)[::5]) == list(many.values())[::5]
    assert dict(store.dump()) == {"large": largest, **many}
    store.commit(Batch({"large": largest}, dict.fromkeys(["large", *many])))
    assert store.scan("") == []


def test_threads_lose_no_update_and_readers_see_no_half_commit(store):
    put(store, left=b"0", right=b"0")

    def add(_):
        for _ in range(10):
            while True:
                left, right = store.get_many(["left", "right"])
                assert left == right
                new = b"%d" % (int(left) + 1)
                try:
                    store.commit(Batch({"left": left}, {"right": new, "left": new}, {"count": 1}))
                    break
                except Conflict:
                    continue

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add, range(4)))
    assert store.get_many(["left", "right", "count"]) == [b"40"] * 3


def test_a_dump_is_of_one_moment(store):
    keys = [f"k/{number:05}" for number in range(6000)]
    store.commit(Batch(writes=dict.fromkeys(keys, b"old")))
    dump = store.dump()
    first = next(dump)
    store.commit(Batch(writes={keys[-1]: None, keys[-2]: b"new", "later": b"new"}))
    assert [first, *dump] == [(key, b"old") for key in keys]


def test_eight_processes_create_one_store_at_once_and_one_takes_an_absent_key(store_url):
    code = """
        print("ready"), input()
        with open_store(url, create=True) as store:
            try:
                store.commit(Batch({"slot": None}, {"slot": b"taken"}, {"winners": 1}))
                print("won")
            except Conflict as conflict:
                print("lost", *conflict.keys)
            store.commit(Batch(counts={"all": 1}))
    """
    with ExitStack() as stack:
        children = [stack.enter_context(Child(store_url, code)) for _ in range(8)]
        assert [child.hear() for child in children] == ["ready"] * 8
        for child in children:
            child.tell()
        assert sorted(child.hear() for child in children) == ["lost slot"] * 7 + ["won"]
        assert [child.process.wait() for child in children] == [0] * 8
    with open_store(store_url) as store:
        assert store.get_many(["winners", "all"]) == [b"1", b"8"]


def test_what_was_acknowledged_survives_a_kill_and_the_engine_is_seen_to_be_dead(
    any_store_url, opened, monkeypatch
):
    shorten_leases(monkeypatch)
    code = """
        store = open_store(url)
        store.join("doomed", lambda seconds: None)
        for number in range(1, 10**6):
            store.commit(Batch(writes={"last": b"%d" % number}, counts={"count": 1}))
            print(number)
    """
    store = opened(any_store_url)
    with Child(any_store_url, code) as child:
        heard = [child.hear() for _ in range(20)]
        assert store.alive(["doomed", "other"]) == {"doomed"}
        child.kill()
        heard += child.process.stdout.read().split()
    eventually(lambda: not store.alive(["doomed"]))
    store.join("successor", ignore)
    last, count = store.get_many(["last", "count"])
    assert last == count
    assert int(last) - int(heard[-1]) in (0, 1)
    assert store.alive(["doomed", "successor"]) == {"successor"}


def test_an_engine_is_alive_from_joining_to_leaving_or_closing(any_store_url, opened):
    store, observer = opened(any_store_url), opened(any_store_url)
    presence = store.join("one/1", ignore)
    assert observer.alive(["one/1", "two"]) == store.alive(["one/1", "two"]) == {"one/1"}
    presence.leave()
    assert observer.alive(["one/1"]) == store.alive(["one/1"]) == set()
    store.join("two", ignore)
    presence.leave()
    assert observer.alive(["one/1", "two"]) == {"two"}
    store.close()
    assert observer.alive(["two"]) == set()


def test_a_signal_wakes_watchers_in_this_store_and_in_others(store, any_store_url, opened):
    other = opened(any_store_url)
    here, there, ended = threading.Event(), threading.Event(), threading.Event()
    store.watch(here.set)
    other.watch(there.set)
    store.watch(ended.set)()
    store.commit(Batch(writes={"news": b"1"}, signal=True))
    assert here.wait(30)
    assert there.wait(30)
    assert other.get("news") == b"1"
    assert not ended.is_set()


def test_a_commit_beside_an_engine_is_applied_signalled_and_read_back(store, any_store_url, opened):
    other, woken = opened(any_store_url), threading.Event()
    store.watch(woken.set)
    assert other.get("request") is None
    other.commit(Batch({"request": None}, {"request": b"start"}, {"requests": 1}, signal=True))
    assert other.get_many(["request", "requests"]) == [b"start", b"1"]
    assert woken.wait(30)
    assert store.scan("") == [("request", b"start"), ("requests", b"1")]


def test_a_closed_store_has_ended_its_threads_and_refuses_calls(any_store_url):
    before = set(threading.enumerate())
    with open_store(any_store_url, create=True) as store:
        store.join("engine", ignore)
        store.watch(lambda: None)
        put(store, a=b"1")
    eventually(lambda: set(threading.enumerate()) <= before)
    with pytest.raises(StoreError, match="closed"):
        store.get("a")
    with pytest.raises(StoreError, match="closed"):
        put(store, a=b"2")


def test_users_of_one_store_share_a_private_scratch_directory(any_store_url, opened, new_location):
    first, second = opened(any_store_url), opened(any_store_url)
    assert first.scratch == second.scratch != opened(new_location("directory")).scratch
    assert first.scratch.stat().st_mode & 0o777 == 0o700
