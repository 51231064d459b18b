"""From what `--store` says to an open store."""

import os
import re
from importlib.util import find_spec
from typing import Literal, NamedTuple

from swale.errors import MissingExtra, Refused, UserError
from swale.store.interface import Store

UNFINISHED_COPY = "~copying"
"""The key that a store holds for as long as it is the target of a copy that has not finished."""

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_BUCKET_SCHEMES = ("s3", "gs", "az", "abfs", "abfss")


class Location(NamedTuple):
    """A kind of store, with its absolute path or its URL."""

    kind: Literal["directory", "postgres", "bucket"]
    address: str


def open_store(location: str | os.PathLike[str] | None, *, create: bool = False) -> Store:
    """Open the store at a path or URL; for None, at `SWALE_STORE` or else `~/.swale/store`.

    A missing store is `NotFound` unless `create` is set. What is not a store of this swale is `Refused`.
    """
    store = open_backend(locate(location), create=create)
    try:
        if store.get(UNFINISHED_COPY) is not None:
            raise Refused(
                f"the store {store.url} is a copy that has not finished: run `swale store copy` to it again"
            )
    except BaseException:
        store.close()
        raise
    return store


def check_location(text: str) -> None:
    """Raise `UserError` if the text cannot name a store, or names a kind whose extra is not installed."""
    locate(text)


def locate(location: str | os.PathLike[str] | None) -> Location:
    """What a location names. Nothing is opened."""
    if location is None:
        location = os.environ.get("SWALE_STORE") or _default_directory()
    text = os.fspath(location)
    if not text or "\0" in text:
        raise UserError(f"{text!r} cannot name a store: pass --store <dir or URL>")
    if not isinstance(location, str) or "://" not in text:
        return Location("directory", os.path.abspath(os.path.expanduser(text)))
    match = _SCHEME.match(text)
    if match is None:
        raise UserError(f"`{text.partition('://')[0]}://…` is not a URL: it does not begin with a scheme")
    scheme = match[1].lower()
    url = scheme + text[len(scheme) :]
    if scheme == "file":
        return Location("directory", _path_of(url))
    if scheme in ("postgresql", "postgres"):
        _require(scheme, "postgres", "psycopg", "greenlet")
        from swale.store.postgres.address import Address

        Address(url)
        return Location("postgres", url)
    if scheme in _BUCKET_SCHEMES:
        _require(scheme, "cloud", "slatedb")
        return Location("bucket", _bucket_url(url))
    raise UserError(f"scheme `{scheme}` is not one of {', '.join(_BUCKET_SCHEMES)}, postgresql or file")


def open_backend(location: Location, *, create: bool) -> Store:
    """Open a store even if it is an unfinished copy."""
    if location.kind == "directory":
        from swale.store.directory.store import DirectoryStore

        return DirectoryStore(location.address, create=create)
    if location.kind == "postgres":
        from swale.store.postgres.store import PostgresStore

        return PostgresStore(location.address, create=create)
    from swale.store.bucket.store import BucketStore

    return BucketStore(location.address, create=create)


def _default_directory() -> str:
    home = os.path.expanduser("~")
    if home == "~" or os.environ.get("HOME") == "":
        raise UserError("the default store needs a home directory: pass --store <dir or URL>")
    return os.path.join(home, ".swale", "store")


def _require(scheme: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtra(f"scheme `{scheme}`", extra)


def _path_of(url: str) -> str:
    from urllib.parse import unquote

    host, slash, path = url.removeprefix("file://").partition("/")
    if host not in ("", "localhost") or not slash or "%00" in path:
        raise UserError(f"`{url}` is not a URL of a local directory: write file:///absolute/path")
    return os.path.abspath(unquote(slash + path))


def _bucket_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    bucket, _, path = rest.partition("/")
    if ":" in bucket or "?" in rest or "#" in rest:
        # The URL is not shown, since what is too much in it may be a credential.
        raise UserError(
            f"a store's URL is {scheme}://bucket/prefix and no more: "
            "credentials and endpoints go in the provider's environment variables"
        )
    if not re.fullmatch(r"[\w.@-]+", bucket, re.ASCII):
        raise UserError(f"`{url}` is not a URL of a bucket: write {scheme}://bucket/prefix")
    # SlateDB would escape other characters, and so keep its files beside the prefix instead of in it.
    if path.strip("/") and not re.fullmatch(r"((?!\.\.?/)[\w.=@+-]+/)+", path.rstrip("/") + "/", re.ASCII):
        raise UserError(
            f"`{url}` cannot name a store: the parts of a prefix are letters, digits and `_-.=@+`"
        )
    return url.rstrip("/")
