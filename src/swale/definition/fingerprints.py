"""Digests of what a node's result depends on.

Stored results keep their fingerprints, so a change to what is digested here makes every result stale.
"""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import msgspec

from swale.definition.faults import quoted
from swale.errors import UserError

_encode = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    """Sixteen hex digits that stand for JSON data, whatever the order of its keys."""
    return hashlib.sha256(_encode(value)).hexdigest()[:16]


def node_fingerprint(
    operator: str, params: dict[str, Any], each: str | None, when: str | None, code: Sequence[str]
) -> str:
    """The fingerprint of a node, before the values of the graph's params are known."""
    params = _without_timeout(params)
    if isinstance(poll := params.get("poll"), dict):
        params = params | {"poll": _without_timeout(poll)}
    return digest((operator, params, each, when, code))


def _without_timeout(table: dict[str, Any]) -> dict[str, Any]:
    """How long a result may take does not change what it is."""
    return {key: table[key] for key in table if key != "timeout"} if "timeout" in table else table


def clean_source(source: str) -> str:
    """The text without what an editor may add to it: a byte-order mark and CRLF line ends."""
    return source.removeprefix("\ufeff").replace("\r\n", "\n")


def graph_hash(source: str, code: dict[str, list[str]]) -> str:
    """SHA-256 of a definition's text and, where its nodes have any, of the digests of their code."""
    whole = hashlib.sha256(clean_source(source).encode(errors="surrogatepass"))
    if code:
        whole.update(b"\0" + _encode(code))
    return whole.hexdigest()


class CodeFiles:
    """Digests the files that `code` globs match. Each glob is expanded once, and each file read once."""

    def __init__(self, beside: str) -> None:
        self._beside = beside
        self._globs: dict[str, str | UserError] = {}
        self._files: dict[str, str] = {}

    def digest(self, pattern: str) -> str:
        """A digest of the relative paths and the contents of the files that match."""
        if pattern not in self._globs:
            try:
                self._globs[pattern] = digest([(path, self._content(path)) for path in self._match(pattern)])
            except UserError as error:
                self._globs[pattern] = error
        found = self._globs[pattern]
        if isinstance(found, UserError):
            raise found.with_traceback(None)
        return found

    def _match(self, pattern: str) -> list[bytes]:
        from swale.definition.globs import expand

        matches = expand(pattern, self._beside)
        paths = {
            os.fsencode(os.path.normpath(path))
            for path in matches
            if "__pycache__" not in path.split(os.sep) and os.path.isfile(os.path.join(self._beside, path))
        }
        if not paths:
            raise UserError(f"{quoted(pattern)} matches no file in {self._beside}")
        return sorted(paths)

    def _content(self, relative: bytes) -> str:
        path = os.path.join(self._beside, os.fsdecode(relative))
        if path not in self._files:
            try:
                with open(path, "rb") as file:
                    self._files[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise UserError(f"cannot read {path}: {error.strerror}") from error
        return self._files[path]
