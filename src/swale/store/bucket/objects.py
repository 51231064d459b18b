"""The objects under a store's prefix."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from obstore.exceptions import (
    AlreadyExistsError,
    BaseError,
    GenericError,
    NotSupportedError,
    PreconditionError,
)

from swale.errors import NotFound, Refused, StoreError
from swale.object_urls import object_store, summary, variable_prefix

if TYPE_CHECKING:
    from obstore import PutMode, UpdateVersion


_RETRY_SECONDS = 0.02
_ABSENT = FileNotFoundError
_CLIENT_OPTIONS = (
    "allow_http",
    "allow_invalid_certificates",
    "connect_timeout",
    "http1_only",
    "http2_only",
    "proxy_ca_certificate",
    "proxy_excludes",
    "proxy_url",
    "user_agent",
)


class Found(NamedTuple):
    """An object as it was read."""

    data: bytes
    version: UpdateVersion
    modified: datetime
    label: str | None


class Listed(NamedTuple):
    """An object as it was listed."""

    name: str
    size: int
    tag: str


class Objects:
    """Names are relative to the prefix. A request is tried for `patience` seconds, each try for `timeout`."""

    def __init__(self, url: str, *, timeout: float = 60, patience: float = 15) -> None:
        self.url = url
        self._patience = patience
        self._bucket, self.prefix = object_store(
            url,
            client_options={**_client_options(url), "timeout": timedelta(seconds=timeout)},
            retry_config={
                "max_retries": 1000,
                "retry_timeout": timedelta(seconds=patience),
                "backoff": {
                    "init_backoff": timedelta(seconds=0.05),
                    "max_backoff": timedelta(seconds=0.5),
                    "base": 2,
                },
            },
        )
        self._root = f"{self.prefix}/" if self.prefix else ""

    def get(self, name: str) -> Found | None:
        with self._errors(), suppress(_ABSENT):
            result = self._bucket.get(self._root + name)
            meta, label = result.meta, result.attributes.get("label")
            version = _version(meta["e_tag"], meta["version"])
            return Found(bytes(result.bytes()), version, meta["last_modified"], label)
        return None

    def read(self, name: str, start: int, end: int) -> bytes:
        """A range that begins inside the object, or nothing if the object is gone."""
        with self._errors(), suppress(_ABSENT):
            return bytes(self._bucket.get_range(self._root + name, start=start, end=end))
        return b""

    def put(self, name: str, contents: bytes | Path) -> None:
        with self._errors():
            self._persist(lambda: self._bucket.put(self._root + name, contents))

    def swap(
        self, name: str, data: bytes, version: UpdateVersion | None, *, label: str | None = None
    ) -> UpdateVersion | None:
        """Replace that version of an object, or with None create it. Gives the new version, if it did.

        A put whose reply was lost is tried again, and then fails against itself: None may mean that too.
        """
        mode: PutMode = version or "create"
        attributes = {"label": label} if label else None
        with self._errors(), suppress(AlreadyExistsError, PreconditionError, _ABSENT):
            result = self._persist(
                lambda: self._bucket.put(
                    self._root + name, data, mode=mode, attributes=attributes, use_multipart=False
                )
            )
            return _version(result["e_tag"], result["version"])
        return None

    def under(self, folder: str) -> Iterator[Listed]:
        """The objects in a folder, at any depth."""
        with self._errors():
            for page in self._bucket.list(self._root + folder, chunk_size=1000):
                for meta in page:
                    yield Listed(meta["path"].removeprefix(self._root), meta["size"], meta["e_tag"] or "")

    def entries(self) -> set[str]:
        """The names of the objects and folders directly under the prefix."""
        with self._errors():
            found = self._bucket.list_with_delimiter(self.prefix or None)
        paths = [*found["common_prefixes"], *(meta["path"] for meta in found["objects"])]
        return {path.removeprefix(self._root) for path in paths if path != self.prefix}

    def delete(self, names: Sequence[str]) -> None:
        try:
            with self._errors():
                if names:
                    self._persist(lambda: self._bucket.delete([self._root + name for name in names]))
        except NotFound:
            # Some providers stop at an object that is already gone.
            for name in names:
                with self._errors(), suppress(_ABSENT):
                    self._bucket.delete(self._root + name)

    def _persist[T](self, write: Callable[[], T]) -> T:
        """Repeat a write whose connection broke. obstore does not, as it cannot know that this is safe.

        It is no rare event: MinIO closes the connection on which it has refused a conditional put.
        """
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return write()
            except GenericError as error:
                if "HTTP error: error sending request" not in str(error) or time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_SECONDS)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (NotSupportedError, NotImplementedError) as error:
            raise no_conditional_writes(self.url) from error
        except (BaseError, OSError) as error:
            text = summary(error)
            if isinstance(error, _ABSENT) or "NoSuchBucket" in text or "ContainerNotFound" in text:
                raise NotFound(f"there is no bucket for {self.url}: create the bucket first") from error
            if "501 Not Implemented" in text:
                raise no_conditional_writes(self.url) from error
            raise StoreError(f"cannot use the store {self.url}: {text}") from error


def _version(tag: str | None, generation: str | None) -> UpdateVersion:
    """S3 and Azure go by the tag, and Google by the generation."""
    return {"e_tag": tag, "version": generation} if generation else {"e_tag": tag}


def _client_options(url: str) -> dict[str, str]:
    """The environment's options for the HTTP client, which obstore ignores once it is given any."""
    variables = {option: variable_prefix(url) + option.upper() for option in _CLIENT_OPTIONS}
    return {option: os.environ[name] for option, name in variables.items() if name in os.environ}


def no_conditional_writes(url: str) -> Refused:
    """The error for a service on which two writers could not be kept apart."""
    return Refused(
        f"{url} cannot hold a store: its service does not honour conditional writes (If-Match and "
        "If-None-Match), without which two writers would overwrite each other"
    )
