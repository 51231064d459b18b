import random
import signal
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from support.services import Postgres, free_port
from support.store_processes import Child, eventually, ignore, shorten_leases
from swale.errors import NotFound, Refused, StoreError
from swale.store.interface import Batch, Conflict
from swale.store.opening import open_store

psycopg = pytest.importorskip("psycopg")


@pytest.fixture
def url(new_location):
    return new_location("postgresql")


@pytest.fixture
def proxied(proxy, url):
    return proxy.rerouted(url)


def waiting_sessions(postgres, url):
    query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    return postgres.query(query, url)


def test_the_password_is_never_shown(postgres, url, opened):
    as_option = url.replace(f":{postgres.password}", "") + f"?pass%77ord={postgres.password}&sslmode=disable"
    assert opened(url).url == url.replace(f":{postgres.password}", "")
    assert opened(as_option).url == opened(url).url + "?sslmode=disable"
    assert postgres.password not in repr(vars(opened(url)))
    failures = [
        (url.replace(postgres.password, postgres.password + "x"), StoreError, "authentication failed"),
        (postgres.url("absent"), NotFound, "createdb"),
        (postgres.url(port=free_port()), StoreError, "refused"),
    ]
    for bad, kind, message in failures:
        with pytest.raises(kind, match=message) as error:
            open_store(bad, create=True)
        assert postgres.password not in "".join(traceback.format_exception(error.value))


def test_another_programs_table_of_our_name_and_a_newer_format_are_refused_untouched(postgres, url):
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    postgres.query("CREATE TABLE swale_records (theirs integer)", url)
    with pytest.raises(Refused, match="another program's table `swale_records`"):
        open_store(url, create=True)
    assert postgres.query(tables, url) == [("swale_records",)]
    postgres.query("ALTER TABLE swale_records RENAME TO neighbour", url)
    open_store(url, create=True).close()
    postgres.query("UPDATE swale_store SET format = 2", url)
    with pytest.raises(Refused, match="upgrade swale"):
        open_store(url, create=True)


def test_each_schema_can_hold_a_store(postgres, url, opened):
    postgres.query("CREATE SCHEMA team", url)
    public, team = opened(url), opened(url + "?options=-csearch_path%3Dteam")
    team.commit(Batch(writes={"a": b"1"}))
    assert (public.get("a"), team.get("a")) == (None, b"1")


def test_keys_are_in_byte_order_whatever_the_databases_collation(postgres, opened):
    store = opened(postgres.location("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"))
    keys = ["B", "_", "a", "a-z", "a/b", "aa"]
    store.commit(Batch(writes=dict.fromkeys(keys, b"")))
    assert [key for key, _ in store.scan("")] == keys


def test_commits_are_synchronous_whatever_the_database_sets(postgres, url, opened):
    opened(url)
    postgres.query(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    postgres.query(
        "ALTER TABLE swale_records ADD synced text DEFAULT current_setting('synchronous_commit')", url
    )
    opened(url).commit(Batch(writes={"a": b""}))
    assert postgres.query("SELECT synced FROM swale_records", url) == [("on",)]


@pytest.mark.parametrize("checks", [{"a": b"1"}, {"a": b"1", "c": None}], ids=["one", "several"])
def test_a_commit_is_one_round_trip(proxy, proxied, opened, checks):
    store = opened(proxied)
    store.commit(Batch(dict.fromkeys(checks), {"a": b"1", "b": b""}))
    before = proxy.round_trips
    store.commit(Batch(checks, {"a": b"2", "b": None, "d": b""}, {"n": 1}, signal=True))
    assert proxy.round_trips == before + 1


def test_crossing_commits_neither_deadlock_nor_both_find_the_others_key_absent(url, opened):
    slots, counters = ["s/a", "s/b", "s/c"], [f"n/{number}" for number in range(6)]

    def contend(store, mine):
        pick, wins = random.Random(mine), 0
        for _ in range(120):
            counts = dict.fromkeys(pick.sample(counters, len(counters)), 1)
            with suppress(Conflict):
                store.commit(Batch(dict.fromkeys(pick.sample(slots, 3)), {mine: b""}, counts))
                assert store.scan("s/") == [(mine, b"")]
                store.commit(Batch({mine: b""}, {mine: None, "absent": None}, counts))
                wins += 1
        return wins

    stores = [opened(url) for _ in slots]
    with ThreadPoolExecutor(3) as threads:
        wins = sum(threads.map(contend, stores, slots))
    assert stores[0].get_many(counters) == [b"%d" % (2 * wins)] * 6


def test_a_commit_waits_only_for_those_that_share_a_key(postgres, url, opened):
    store = opened(url)
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as other:
        other.execute("INSERT INTO swale_records VALUES ('held', '')")
        waiting = thread.submit(store.commit, Batch({"held": None}, {"a": b""}))
        eventually(lambda: waiting_sessions(postgres, url))
        store.commit(Batch({"b": None}, {"c": b""}))
        other.commit()
        with pytest.raises(Conflict):
            waiting.result()


@pytest.mark.parametrize("checks", [{}, {"c": None}, {"c": None, "e": None}], ids=["none", "one", "several"])
def test_a_client_that_freezes_before_its_last_message_holds_no_lock(proxy, proxied, url, opened, checks):
    frozen, other, sync = opened(proxied), opened(url), b"S\0\0\0\4"
    frozen.commit(Batch(checks, counts={"n": 1}))
    proxy.forward = lambda data: data.removesuffix(sync)
    with ThreadPoolExecutor(1) as thread:
        stuck = thread.submit(frozen.commit, Batch(checks, counts={"n": 1}))
        try:
            eventually(lambda: other.get("n") == b"2", 20)
            other.commit(Batch(counts={"n": 1}))
            assert not stuck.done()
        finally:
            proxy.cut()
    assert other.get("n") == b"3"


def test_a_commit_whose_reply_is_lost_is_an_error_and_is_not_repeated(proxy, proxied, opened):
    store = opened(proxied)
    store.commit(Batch(counts={"n": 1}))
    proxy.answer = lambda request, data: None if b"marked" in request else data
    with pytest.raises(StoreError):
        store.commit(Batch(writes={"marked": b""}, counts={"n": 1}))
    assert store.get("n") == b"2"


def test_a_commit_that_was_cut_off_cannot_land_after_the_next_read(postgres, proxy, proxied, url, opened):
    store = opened(proxied)
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as other:
        other.execute("INSERT INTO swale_records VALUES ('held', '')")
        delayed = thread.submit(store.commit, Batch(writes={"held": b"late"}))
        eventually(lambda: waiting_sessions(postgres, url))
        proxy.cut()
        assert isinstance(delayed.exception(), StoreError)
        assert store.get("held") is None
        assert waiting_sessions(postgres, url) == []
        other.rollback()
    assert store.get("held") is None


def test_reads_commits_leases_and_watchers_outlive_a_crash_of_the_server(postgres):
    told, woken = [], threading.Event()
    with (
        Postgres() as server,
        open_store(server.url(), create=True) as store,
        ThreadPoolExecutor() as threads,
    ):
        store.join("engine", told.append)
        store.watch(woken.set)
        store.commit(Batch(writes={"before": b"1"}))
        server.stop(signal.SIGQUIT)
        read = threads.submit(store.get, "before")
        commit = threads.submit(store.commit, Batch(counts={"during": 1}))
        server.restart(down=2.5)
        assert (read.result(), commit.result(), store.get("during")) == (b"1", None, b"1")
        assert woken.wait(30), "a signal may have been missed meanwhile"
        woken.clear()
        store.commit(Batch(signal=True))
        assert woken.wait(30)
        eventually(lambda: len(told) > 1)
        assert store.alive(["engine"]) == {"engine"}
        assert all(0 < seconds < 10 for seconds in told)


def test_a_lease_that_lapsed_on_the_databases_clock_is_not_revived(postgres, url, opened, monkeypatch):
    shorten_leases(monkeypatch, 60)
    store, told = opened(url), []
    store.join("engine", told.append)
    postgres.query("UPDATE swale_leases SET expires = now()", url)
    eventually(lambda: told[-1] == 0, 30)
    assert store.alive(["engine"]) == set()
    store.join("again", ignore)
    assert postgres.query("SELECT engine FROM swale_leases", url) == [("again",)]


def test_a_frozen_engine_is_dead_to_others_and_learns_it_on_waking(url, opened, monkeypatch):
    shorten_leases(monkeypatch, 1.5)
    code = "open_store(url).join('engine', lambda left: left or print('lost')), print('joined'), input()"
    store = opened(url)
    with Child(url, code) as child:
        assert child.hear() == "joined"
        child.freeze()
        eventually(lambda: not store.alive(["engine"]))
        child.thaw()
        assert child.hear() == "lost"
        assert store.alive(["engine"]) == set()


def test_a_lease_is_reported_lost_when_the_server_goes_silent(proxy, proxied, opened, monkeypatch):
    shorten_leases(monkeypatch, 1)
    told = []
    opened(proxied).join("engine", told.append)
    proxy.forward = lambda data: b""
    eventually(lambda: told[-1] == 0, 8)
    proxy.forward = lambda data: data
    proxy.cut()
