"""Importing the user's own modules, as they are on disk now.

A module is the project's unless it belongs to the interpreter, to an installed package or to swale.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

SWALE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")

_Stamp = tuple[int, int, int] | None


@cache
def is_library(path: str) -> bool:
    """Whether the file is none of the project's."""
    return path.startswith((_STANDARD_LIBRARY, SWALE, "<frozen ")) or any(part in path for part in _INSTALLED)


def search_path(beside: str) -> list[str]:
    """Where a definition in that folder finds its modules: there, and beside the package that it is."""
    top = beside
    while os.path.isfile(os.path.join(top, "__init__.py")) and top != os.path.dirname(top):
        top = os.path.dirname(top)
    return list(dict.fromkeys((beside, top)))


def import_file(file: str) -> ModuleType:
    """Import a definition under the name that `import` would give it, so that its functions pickle."""
    stem = os.path.splitext(os.path.relpath(file, search_path(os.path.dirname(file))[-1]))[0]
    name = stem.replace(".", "_").replace(os.sep, ".")
    if package := name.rpartition(".")[0]:
        __import__(package)
    while (taken := sys.modules.get(name)) is not None or name in sys.stdlib_module_names:
        if taken is not None and getattr(taken, "__file__", None) == file:
            return taken
        name += "_"
    spec = spec_from_file_location(name, file, loader=_FreshLoader(name, file))
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module


class Watch:
    """Files as they were when they were read."""

    def __init__(self) -> None:
        self._stamps: dict[str, _Stamp] = {}

    def add(self, file: str) -> None:
        """Note the file as it is now. Call this before reading it, so that no edit is missed."""
        if file not in self._stamps:
            self._stamps[file] = _stamp(file)

    def changed(self) -> bool:
        """Whether any of the files is no longer what it was."""
        return any(_stamp(file) != stamp for file, stamp in list(self._stamps.items()))


class Imports:
    """A finder for `sys.meta_path` that watches the project's files as they are loaded."""

    def __init__(self) -> None:
        self.watch = Watch()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """What the finders after this one find, kept from stale bytecode if it is the project's."""
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if spec.origin and type(spec.loader) is SourceFileLoader and not is_library(spec.origin):
                self.watch.add(spec.origin)
                spec.loader = _FreshLoader(name, spec.origin)
            return spec
        return None


@contextmanager
def isolated(file: str) -> Iterator[None]:
    """Let a definition import its modules afresh, and leave none of them behind for the next one."""
    folders = search_path(os.path.dirname(file))
    own = {os.path.splitext(entry)[0] for folder in folders for entry in os.listdir(folder)} - {"__main__"}
    hidden = {name: sys.modules.pop(name) for name in _loaded(own)}
    before, path, imports = set(sys.modules), sys.path[:], Imports()
    sys.path[:0] = folders
    sys.meta_path.insert(0, imports)
    for folder in folders:
        # A cached finder remembers the folder's listing.
        sys.path_importer_cache.pop(folder, None)
    try:
        yield
    finally:
        for name in _loaded({name.partition(".")[0] for name in sys.modules.keys() - before} - before):
            del sys.modules[name]
        sys.meta_path.remove(imports)
        sys.path[:] = path
        sys.modules.update(hidden)


def _loaded(top_names: set[str]) -> list[str]:
    """The loaded modules at and under those of the top-level names that are the project's."""
    ours = {name for name in top_names if _is_projects(sys.modules.get(name))}
    return [name for name in list(sys.modules) if name.partition(".")[0] in ours]


def _is_projects(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    places = [file] if file else list(getattr(module, "__path__", ()))
    return bool(places) and not any(map(is_library, places))


def _stamp(file: str) -> _Stamp:
    try:
        stat = os.stat(file)
    except OSError:
        return None
    return stat.st_ctime_ns, stat.st_size, stat.st_ino


class _FreshLoader(SourceFileLoader):
    """Python trusts bytecode whose source kept its size and its time to the second. This does not."""

    def get_data(self, path: str) -> bytes:
        if path != self.path and path.endswith(".pyc"):
            written, edited = os.stat(path).st_mtime_ns, os.stat(self.path).st_ctime_ns
            if written <= edited:
                raise FileNotFoundError(path)
        return super().get_data(path)
