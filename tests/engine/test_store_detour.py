"""Calls to PostgreSQL that begin on the event loop."""

import asyncio
import threading
from functools import partial

import pytest

from swale.engine.store_thread import StoreThread
from swale.store.interface import Batch, Conflict
from swale.store.opening import open_store

StoreDetour = pytest.importorskip("swale.engine.store_detour").StoreDetour


@pytest.fixture
def store(proxy, new_location):
    with open_store(proxy.rerouted(new_location("postgresql")), create=True) as store:
        yield store


def with_detour(scenario):
    async def main():
        thread = StoreThread()
        detour = StoreDetour(thread)
        try:
            await scenario(detour)
        finally:
            detour.close()
            thread.close()

    asyncio.run(main())


def hold_back(proxy, marker):
    """Keep the first message with the marker from the server, until the second of these events is set."""
    reached, released = threading.Event(), threading.Event()

    def forward(data):
        if marker in data and not reached.is_set():
            reached.set()
            assert released.wait(60)
        return data

    proxy.forward = forward
    return reached, released


def test_results_and_errors_come_back_and_it_goes_on_after_either(store):
    async def scenario(detour):
        await detour.call(partial(store.commit, Batch(writes={"a": b"1"})))
        with pytest.raises(Conflict):
            await detour.call(partial(store.commit, Batch(checks={"a": None})))
        assert await detour.call(lambda: (store.get("a"), threading.get_ident())) == (b"1", here)

    here = threading.get_ident()
    with_detour(scenario)


@pytest.mark.parametrize("reconnecting", [False, True])
def test_the_loop_goes_on_while_the_server_is_silent(store, proxy, reconnecting):
    async def scenario(detour):
        call = asyncio.create_task(detour.call(partial(store.get, "asked")))
        await asyncio.to_thread(reached.wait)
        assert not call.done()
        released.set()
        assert await call == b"1"

    store.commit(Batch(writes={"asked": b"1"}))
    reached, released = hold_back(proxy, b"application_name" if reconnecting else b"asked")
    if reconnecting:
        proxy.cut()
    with_detour(scenario)


def test_a_commit_whose_caller_is_cancelled_cannot_land_after_the_next_read(store, proxy):
    async def scenario(detour):
        call = asyncio.create_task(detour.call(partial(store.commit, Batch(writes={"late": b""}))))
        await asyncio.to_thread(reached.wait)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert store.get("late") is None
        released.set()
        assert await detour.call(partial(store.get, "late")) is None

    reached, released = hold_back(proxy, b"late")
    with_detour(scenario)
