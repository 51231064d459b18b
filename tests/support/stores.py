"""A pytest plug-in: a fresh location for a store of each kind.

`store_url` runs a test on a directory, PostgreSQL and S3, and `any_store_url` on Azure too.
`new_location(kind)` gives further ones. Each sets the environment that the test's subprocesses need.
"""

import os
from contextlib import ExitStack

import pytest

from support.proxy import Proxy
from support.services import CLOUD_VARIABLES, HOST, Azurite, Minio, MissingProgram, Postgres, unique_name

_SERVERS = {"postgresql": "postgres", "s3": "minio", "azure": "azurite"}


def _serve(kind):
    try:
        server = kind()
    except MissingProgram as missing:
        if os.environ.get("SWALE_REQUIRE_SERVICES") == "1":
            pytest.fail(str(missing), pytrace=False)
        pytest.skip(str(missing))
    with server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    yield from _serve(Postgres)


@pytest.fixture(scope="session")
def minio():
    yield from _serve(Minio)


@pytest.fixture(scope="session")
def azurite():
    yield from _serve(Azurite)


@pytest.fixture
def proxy(postgres):
    """In front of PostgreSQL. The tests of buckets have their own."""
    with Proxy(postgres.port) as proxy:
        yield proxy


@pytest.fixture
def new_location(request, monkeypatch, tmp_path_factory):
    """Gives the location of a store that does not exist yet: `directory`, `postgresql`, `s3` or `azure`."""
    for name in list(os.environ):
        if name.upper().startswith((*CLOUD_VARIABLES, "PG")):
            monkeypatch.delenv(name)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, HOST)

    def new(kind):
        if kind == "directory":
            return str(tmp_path_factory.mktemp("store") / unique_name())
        server = request.getfixturevalue(_SERVERS[kind])
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        location = server.location()
        if kind == "postgresql":
            request.addfinalizer(lambda: server.drop(location))
        return location

    return new


@pytest.fixture(params=["directory", "postgresql", "s3"])
def store_url(request, new_location):
    return new_location(request.param)


@pytest.fixture(params=["directory", "postgresql", "s3", "azure"])
def any_store_url(request, new_location):
    return new_location(request.param)


@pytest.fixture
def opened(new_location):
    """Opens a store, creating it unless told otherwise, and closes it before its location goes."""
    from swale.store.opening import open_store

    with ExitStack() as stores:
        yield lambda location, create=True: stores.enter_context(open_store(location, create=create))
