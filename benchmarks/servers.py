"""The tests' own servers and latency proxy, on loopback."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from benchmarks.figures import Skipped
from support import services
from support.proxy import Proxy


@contextmanager
def _serving(kind: type[services.Server], **options: object) -> Iterator[services.Server]:
    """A server, with an environment that leads to no other."""
    try:
        server = kind(**options)
    except services.MissingProgram as missing:
        raise Skipped(str(missing)) from None
    others = (*services.CLOUD_VARIABLES, "PG")
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(others)}
    direct = {"NO_PROXY": services.HOST, "no_proxy": services.HOST}
    with server, patch.dict(os.environ, kept | direct, clear=True):
        yield server


@contextmanager
def postgres() -> Iterator[services.Postgres]:
    """A PostgreSQL server that syncs each commit."""
    with _serving(services.Postgres, durable=True) as server:
        yield server


@contextmanager
def s3() -> Iterator[tuple[services.Minio, Proxy]]:
    """MinIO, and the proxy through which this process and its children reach it."""
    with _serving(services.Minio) as server, Proxy(server.port) as proxy:
        os.environ.update(server.environment(port=proxy.port))
        yield server, proxy
