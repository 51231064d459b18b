import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.store_processes import Child, eventually, ignore
from swale.errors import NotFound, Refused
from swale.limits import MIB
from swale.store import copying
from swale.store.copying import Copied, copy_store
from swale.store.interface import Batch
from swale.store.opening import open_store

RECORDS = {"a": b"", "large": bytes(9 * MIB), **{f"k/{number:04}": b"%d" % number for number in range(300)}}
BLOBS = {"logs/g/p/n/1/0": b"a line\n", "tables/empty": b"", "tables/t": random.Random(0).randbytes(5 * MIB)}


@pytest.fixture
def source(new_location):
    location = new_location("directory")
    with open_store(location, create=True) as store:
        store.commit(Batch(writes=RECORDS))
        for name, data in BLOBS.items():
            store.blobs.append(name, data)
    return location


def contents(location):
    with open_store(location) as store:
        return dict(store.dump()), {name: store.blobs.read(name, 0, 2**30) for name in store.blobs.names()}


def test_a_store_comes_whole_through_every_kind(source, new_location):
    size = sum(map(len, [*RECORDS.values(), *BLOBS.values()]))
    for kind in ("postgresql", "s3", "azure", "directory"):
        target = new_location(kind)
        assert copy_store(source, target) == Copied(len(RECORDS), len(BLOBS), size)
        source = target
    assert contents(source) == (RECORDS, BLOBS)


def test_a_copy_beside_a_busy_engine_is_of_one_moment(store_url, opened, new_location, monkeypatch):
    monkeypatch.setattr(copying, "_BATCH_RECORDS", 50)
    store, done, target = opened(store_url), threading.Event(), new_location("directory")
    store.join("engine", ignore)
    store.commit(Batch(writes={f"k/{number}": b"" for number in range(6000)}))

    def write():
        while not done.is_set():
            store.commit(Batch(counts={"a": 1, "z": 1}))

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write)
        try:
            eventually(lambda: store.get("a"))
            assert copy_store(store_url, target).records == 6002
        finally:
            done.set()
        writing.result()
    first, last = opened(target).get_many(["a", "z"])
    assert first == last


@pytest.mark.parametrize("holding", ["a record", "a blob"])
def test_a_target_that_is_not_empty_is_refused(source, new_location, opened, holding):
    target = opened(new_location("directory"))
    if holding == "a record":
        target.commit(Batch(writes={"mine": b""}))
    else:
        target.blobs.append("logs/mine", b"x")
    before = contents(target.url)
    with pytest.raises(Refused, match="not empty"):
        copy_store(source, target.url)
    assert contents(target.url) == before


def test_a_store_is_not_copied_onto_itself_or_from_nowhere(new_location, opened):
    empty, missing, target = (new_location("directory") for _ in range(3))
    opened(empty)
    with pytest.raises(Refused, match="is the store that is to be copied"):
        copy_store(empty, empty)
    with pytest.raises(NotFound):
        copy_store(missing, target)
    with pytest.raises(NotFound):
        open_store(target)


@pytest.mark.parametrize("kind", ["directory", "s3"])
def test_a_store_is_not_copied_into_its_own_blobs(kind, new_location, opened):
    store = opened(new_location(kind))
    store.blobs.append("logs/a", b"a line")
    with pytest.raises(Refused, match="is inside the store"):
        copy_store(store.url, f"{store.url}/blobs/copy")
    assert list(store.blobs.names()) == ["logs/a"]
    assert copy_store(store.url, f"{store.url}-beside").blobs == 1


def test_a_killed_copy_does_not_open_and_can_be_run_again(source, store_url, opened):
    code = f"""
        from swale.store import copying
        copy_blobs = copying._copy_blobs
        copying._copy_blobs = lambda *stores: (copy_blobs(*stores), print("nearly"), input())
        copying.copy_store({source!r}, url)
    """
    with Child(store_url, code) as child:
        assert child.hear() == "nearly"
    for create in (False, True):
        with pytest.raises(Refused, match="a copy that has not finished"):
            open_store(store_url, create=create)
    changed = opened(source)
    changed.commit(Batch(writes={"k/0001": None}))
    changed.blobs.delete("logs")
    copy_store(source, store_url)
    assert contents(store_url) == contents(source)
