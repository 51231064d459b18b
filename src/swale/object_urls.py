"""From the URL of an object, or of a prefix, to the store that holds it."""

import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from swale.errors import UserError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

SCHEMES = ("file", "s3", "gs", "az", "abfs", "abfss")

_ENDPOINTS = ("ENDPOINT", "ENDPOINT_URL", "ENDPOINT_URL_S3")
_ENDPOINT = r"(?ai)https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?(?:/[\w.~%/=+@:-]*)?"
_WORDS = ("ACCESS_KEY_ID", "SESSION_TOKEN", "TOKEN", "REGION", "DEFAULT_REGION", "ACCOUNT_NAME")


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
    if not re.fullmatch(r"[\w.@-]+", bucket, re.ASCII):
        raise UserError(f"`{url}` does not open: a bucket's name is letters, digits and `_-.`")
    return f"{scheme}://{bucket}", unquote(path).strip("/")


def object_store(url: str, **options: Any) -> tuple[ObjectStore, str]:
    """The store of the URL's whole bucket, set up by its provider's environment variables, and the path.

    `options`, such as `retry_config`, go to obstore for a bucket. Nothing is sent yet.
    """
    from obstore.exceptions import BaseError
    from obstore.store import LocalStore, from_url

    bucket, path = split_url(url)
    if bucket == "file:///":
        return LocalStore(), path
    if problem := _problem_with_variables(variable_prefix(bucket)):
        raise UserError(f"`{url}` does not open: {problem}")
    try:
        return from_url(bucket, **options), path
    except (BaseError, ValueError) as error:
        raise UserError(f"`{url}` does not open: {summary(error)}") from error


def variable_prefix(url: str) -> str:
    """How the names of the environment variables of a bucket's provider begin."""
    return {"s3": "AWS_", "gs": "GOOGLE_"}.get(url.partition(":")[0], "AZURE_")


def _problem_with_variables(prefix: str) -> str | None:
    """obstore and SlateDB panic on what cannot go into a request, and do not say that they refuse `http`.

    No value is shown, as it may be a secret.
    """
    allow_http = os.environ.get(f"{prefix}ALLOW_HTTP") or os.environ.get("AZURE_STORAGE_USE_EMULATOR")
    for name, value in os.environ.items():
        setting = name.removeprefix(prefix).removeprefix("STORAGE_")
        if setting == name or not name.startswith(prefix):
            continue
        if setting in _ENDPOINTS:
            if not re.fullmatch(_ENDPOINT, value):
                return f"{name} is not a URL such as `https://host:9000`, with no spaces or quotes"
            if value.lower().startswith("http:") and not allow_http:
                return f"{name} is a URL without TLS: set {prefix}ALLOW_HTTP=true to allow that"
        elif setting in _WORDS and not re.fullmatch("[!-~]*", value):
            return f"{name} holds a space, a line break or a character that is not ASCII: remove it"
    return None


def summary(error: BaseException) -> str:
    """An error of obstore on one line, without the dump of its causes."""
    return " ".join(str(error).partition("\n\nDebug source:")[0].split())
