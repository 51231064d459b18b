"""Blobs as rows of chunks."""

from collections.abc import Iterator
from pathlib import Path

from swale.limits import MIB
from swale.store.disk import disk_errors
from swale.store.interface import Blobs, check_blob_name
from swale.store.postgres.connection import bigint
from swale.store.postgres.pool import Pool
from swale.store.refusals import no_blob
from swale.store.scratch import Downloads

_CHUNK_BYTES = MIB
_LAST = """
SELECT start + octet_length(data), extract(epoch FROM written)::text FROM swale_chunks
WHERE name = $1 ORDER BY start DESC LIMIT 1
"""
_INSERT = """
INSERT INTO swale_chunks (name, start, data) VALUES ($1, $2, $3)
ON CONFLICT (name, start) DO UPDATE SET data = excluded.data, written = excluded.written
"""
_READ = """
SELECT start, data FROM swale_chunks
WHERE name = $1 AND start < $3
    AND start >= (SELECT max(start) FROM swale_chunks WHERE name = $1 AND start <= $2)
ORDER BY start
"""
# `0` is the character after `/`.
_IN_FOLDER = "name >= $1 || '/' AND name < $1 || '0'"
_SIZES = f"SELECT name, max(start + octet_length(data)) FROM swale_chunks WHERE {_IN_FOLDER} GROUP BY name"
_NAMES = "SELECT name FROM swale_chunks WHERE name > $1 AND start = 0 ORDER BY name LIMIT 1000"
_DELETE = f"DELETE FROM swale_chunks WHERE name >= $1 AND name < $1 || '0' AND (name = $1 OR {_IN_FOLDER})"


class ChunkBlobs(Blobs):
    """A chunk is keyed by its offset, so that an insert can be repeated when its reply is lost."""

    def __init__(self, pool: Pool, downloads: Downloads) -> None:
        self._pool = pool
        self._downloads = downloads

    def append(self, name: str, data: bytes) -> None:
        last = self._pool.run(_LAST, [_encoded(name)])
        end = last[0][0] if last else 0
        for done in range(0, len(data) or int(not end), _CHUNK_BYTES):
            self._pool.run(_INSERT, [_encoded(name), bigint(end + done), data[done : done + _CHUNK_BYTES]])

    def read(self, name: str, offset: int, size: int) -> bytes:
        chunks = self._pool.run(_READ, [_encoded(name), bigint(offset), bigint(offset + size)])
        return b"".join(data[max(offset - start, 0) : offset + size - start] for start, data in chunks)

    def sizes(self, folder: str) -> dict[str, int]:
        return dict(self._pool.run(_SIZES, [_encoded(folder)]))

    def names(self) -> Iterator[str]:
        name = ""
        while rows := self._pool.run(_NAMES, [name.encode()]):
            for (name,) in rows:
                yield name

    def upload(self, name: str, path: Path) -> None:
        with disk_errors(str(path)):
            with path.open("rb") as file:
                self.delete(name)
                for start in range(0, path.stat().st_size or 1, _CHUNK_BYTES):
                    self._pool.run(_INSERT, [_encoded(name), bigint(start), file.read(_CHUNK_BYTES)])
            path.unlink()

    def download(self, name: str) -> Path:
        last = self._pool.run(_LAST, [_encoded(name)])
        if not last:
            raise no_blob(name)
        size, written = last[0]

        def contents() -> Iterator[bytes]:
            for offset in range(0, size, 8 * _CHUNK_BYTES):
                wanted = min(8 * _CHUNK_BYTES, size - offset)
                data = self.read(name, offset, wanted)
                if len(data) < wanted:
                    raise no_blob(name)
                yield data

        return self._downloads.fetch(name, written, contents)

    def delete(self, name: str) -> None:
        self._pool.run(_DELETE, [_encoded(name)])


def _encoded(name: str) -> bytes:
    return check_blob_name(name).encode()
