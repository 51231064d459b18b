"""Blobs as files."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from swale.store.disk import disk_error, disk_errors, sync
from swale.store.interface import Blobs, check_blob_name
from swale.store.refusals import no_blob

_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_TRIES = 100


class FileBlobs(Blobs):
    """Each blob is the file of its name under one directory."""

    def __init__(self, root: str) -> None:
        self._root = root

    def append(self, name: str, data: bytes) -> None:
        path = self._path(name)
        try:
            file = _in_folder(path, lambda: os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600))
            try:
                while data:
                    data = data[os.write(file, data) :]
            finally:
                os.close(file)
        except OSError as error:
            raise disk_error(path, error) from error

    def read(self, name: str, offset: int, size: int) -> bytes:
        with disk_errors(self._root), suppress(*_ABSENT), open(self._path(name), "rb") as file:
            left = file.seek(0, os.SEEK_END) - offset
            if left > 0:
                file.seek(offset)
                return file.read(min(size, left))
        return b""

    def sizes(self, folder: str) -> dict[str, int]:
        sizes = {}
        try:
            for name, entry in self._walk(check_blob_name(folder) + "/"):
                with suppress(FileNotFoundError):
                    sizes[name] = entry.stat().st_size
        except OSError as error:
            raise disk_error(self._root, error) from error
        return sizes

    def names(self) -> Iterator[str]:
        with disk_errors(self._root):
            for name, _ in self._walk(""):
                yield name

    def upload(self, name: str, path: Path) -> None:
        target = self._path(name)
        with disk_errors(target):
            try:
                _place(path, target)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                self._place_copy(path, target)
            for folder in Path(name).parents:
                sync(self._root / folder)

    def download(self, name: str) -> Path:
        path = self._path(name)
        if not os.path.isfile(path):
            raise no_blob(name)
        return Path(path)

    def delete(self, name: str) -> None:
        path = self._path(name)
        with disk_errors(path), suppress(*_ABSENT):
            if os.path.isdir(path):
                for folder, _, files in os.walk(path, topdown=False):
                    for file in files:
                        Path(folder, file).unlink(missing_ok=True)
                    with suppress(OSError):
                        os.rmdir(folder)
            else:
                os.unlink(path)
        with suppress(OSError):
            while name := name.rpartition("/")[0]:
                os.rmdir(f"{self._root}/{name}")

    def _path(self, name: str) -> str:
        return f"{self._root}/{check_blob_name(name)}"

    def _walk(self, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        folders = [prefix]
        while folders:
            folder = folders.pop()
            try:
                entries = os.scandir(f"{self._root}/{folder}")
            except _ABSENT:
                continue
            with entries:
                for entry in entries:
                    if entry.is_dir():
                        folders.append(f"{folder}{entry.name}/")
                    else:
                        yield folder + entry.name, entry

    def _place_copy(self, path: Path, target: str) -> None:
        import shutil

        copy = Path(f"{self._root}.{os.urandom(8).hex()}")
        try:
            shutil.copyfile(path, copy)
            _place(copy, target)
        finally:
            copy.unlink(missing_ok=True)
        path.unlink()


def _place(path: Path, target: str) -> None:
    sync(path)
    _in_folder(target, lambda: os.replace(path, target))


def _in_folder[T](path: str, create: Callable[[], T]) -> T:
    """Create a file, and its folders if need be. A deletion may remove them again while they are empty."""
    for _ in range(_TRIES):
        try:
            return create()
        except FileNotFoundError:
            with suppress(FileNotFoundError, FileExistsError):
                os.makedirs(os.path.dirname(path))
    return create()
