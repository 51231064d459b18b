"""From the URL of an object, or of a prefix, to the store that holds it."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from swale.errors import UserError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

SCHEMES = ("file", "s3", "gs", "az", "abfs", "abfss")


def split_url(url: str) -> tuple[str, str]:
    """The URL of the bucket, and the path within it: percent-decoded, with no slash at either end."""
    scheme, separator, rest = url.strip().partition("://")
    if not separator:
        raise UserError(f"`{url}` is not a URL: write `s3://bucket/key`, or `file:///path` for a local file")
    scheme = scheme.lower()
    if scheme not in SCHEMES:
        raise UserError(f"`{url}` does not open: scheme `{scheme}` is not one of {', '.join(SCHEMES)}")
    bucket, _, path = rest.partition("/")
    if scheme == "file":
        if bucket not in ("", "localhost"):
            raise UserError(f"`{url}` does not open: a file's path is absolute, as in `file:///data/x.csv`")
        return "file:///", os.path.normpath(f"/{unquote(path)}").strip("/")
    if not bucket:
        raise UserError(f"`{url}` does not open: it names no bucket")
    return f"{scheme}://{bucket}", unquote(path).strip("/")


def object_store(url: str, **options: Any) -> "tuple[ObjectStore, str]":
    """The store of the URL's whole bucket, set up by its provider's environment variables, and the path.

    `options`, such as `retry_config`, go to obstore for a bucket. Nothing is sent yet.
    """
    from obstore.exceptions import BaseError
    from obstore.store import LocalStore, from_url

    bucket, path = split_url(url)
    try:
        return LocalStore() if bucket == "file:///" else from_url(bucket, **options), path
    except (BaseError, ValueError) as error:
        raise UserError(f"`{url}` does not open: {summary(error)}") from error


def summary(error: BaseException) -> str:
    """An error of obstore on one line, without the dump of its causes."""
    return " ".join(str(error).partition("\n\nDebug source:")[0].split())
