"""Liveness as a lease on the database's clock."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from swale.errors import StoreError
from swale.store import leases
from swale.store.interface import Renewed
from swale.store.postgres.address import Address
from swale.store.postgres.connection import bigint, texts
from swale.store.postgres.pool import Pool

_SWEEP = """
DELETE FROM swale_leases
WHERE engine IN (SELECT engine FROM swale_leases WHERE expires < clock_timestamp() FOR UPDATE SKIP LOCKED)
"""
_TAKE = """
INSERT INTO swale_leases VALUES ($1, $2, clock_timestamp() + $3::bigint * interval '1 ms')
ON CONFLICT (engine) DO UPDATE SET token = excluded.token, expires = excluded.expires
"""
_RENEW = "SELECT swale_renew($1, $2, $3)"
_FREE = "DELETE FROM swale_leases WHERE engine = $1 AND token = $2"
_LEAVING_SECONDS = 2.0


class Lease:
    """An engine's row, renewed on a connection that nothing else can keep busy."""

    def __init__(self, address: Address, engine: str, renewed: Renewed) -> None:
        self._pool = Pool(address, 1)
        self._row = [engine.encode(), os.urandom(16)]
        self._terms = [*self._row, bigint(int(leases.LEASE_SECONDS * 1000))]
        try:
            self._pool.run(_SWEEP)
            asked_at = time.monotonic()
            self._pool.run(_TAKE, self._terms)
        except BaseException:
            self._pool.close()
            raise
        self._renewal = leases.Renewal(asked_at, self._renew, renewed)

    def leave(self) -> None:
        self._renewal.stop()
        # A lease that cannot be freed lapses.
        with suppress(StoreError):
            self._pool.run(_FREE, self._row, deadline=time.monotonic() + _LEAVING_SECONDS)
        self._pool.close()

    def _renew(self, deadline: float) -> bool:
        # A connection that has gone silent is given up while there is still time to try another.
        return bool(self._pool.run(_RENEW, self._terms, deadline=min(deadline, time.monotonic() + 4))[0][0])


def alive(pool: Pool, engines: Sequence[str]) -> set[str]:
    """Those of the engines whose leases run."""
    return (
        {engine for (engine,) in pool.run("SELECT swale_alive($1)", [texts(engines)])} if engines else set()
    )
