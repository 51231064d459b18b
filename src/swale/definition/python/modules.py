"""The project's modules, found by name and digested without importing them."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator

from swale.definition.python.outline import Definition, Outline, Part
from swale.definition.python.project import Watch, is_library, search_path
from swale.errors import UserError, did_you_mean

UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)
"""What reading and parsing a file can raise."""

_Imports = frozenset[tuple[int, str]]


def combined(*words: str) -> str:
    """One digest for several."""
    return hashlib.sha256("\0".join(words).encode()).hexdigest()


class Modules:
    """The modules of the project whose definition is in `beside`. No path is part of a digest."""

    def __init__(self, beside: str) -> None:
        others = (os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
        folders = dict.fromkeys((*search_path(beside), *others))
        self._folders = [folder for folder in folders if not is_library(folder + os.sep)]
        self._wholes: dict[str, Part] = {}
        self._imported: dict[tuple[str, _Imports], str] = {}
        self.watch = Watch()
        """What was read."""
        self.watch.add(beside)

    def find(self, name: str) -> str | None:
        """The file of the module with this dotted name."""
        return _module_file(self._folders, name.split("."))

    def source(self, file: str) -> bytes:
        """The file's bytes. Python's parser knows about their encoding and their line ends."""
        self.watch.add(file)
        with open(file, "rb") as stream:
            return stream.read()

    def digest(self, file: str, parts: list[Part], imports: _Imports = frozenset()) -> str:
        """A digest of some parts of a file, and of all that they import, directly or not."""
        key = file, imports.union(*(part.imports for part in parts))
        if key not in self._imported:
            self._imported[key] = self._follow(*key)
        return combined(self._imported[key], *sorted({part.digest for part in parts}))

    def _follow(self, file: str, imports: Iterable[tuple[int, str]]) -> str:
        seen, queue = {file}, [(file, imports)]
        for importer, names in queue:
            for found in self._resolve(importer, names):
                if found not in seen:
                    seen.add(found)
                    queue.append((found, self._whole(found).imports))
        return combined(*sorted(self._whole(found).digest for found in seen - {file}))

    def _resolve(self, importer: str, imports: Iterable[tuple[int, str]]) -> Iterator[str]:
        for dots, name in imports:
            folders = [os.path.normpath(os.path.join(importer, *[".."] * dots))] if dots else self._folders
            words = name.split(".")
            # Importing `a.b` runs `a` too.
            for length in range(0 if dots else 1, len(words) + 1):
                if found := _module_file(folders, words[:length]):
                    yield found

    def _whole(self, file: str) -> Part:
        if file not in self._wholes:
            try:
                self._wholes[file] = Outline(self.source(file), lambda *_: False).rest
            except UNREADABLE:  # No fault, because the import may never be reached.
                self._wholes[file] = Part(ast.Module([], []))
        return self._wholes[file]


class CallDigests:
    """Digests of the functions that definitions in `beside` name as `module:function`."""

    def __init__(self, beside: str) -> None:
        self._beside = beside
        self._modules = Modules(beside)
        self._files: dict[str, tuple[Outline, list[Part]]] = {}
        self._digests: dict[tuple[str, str], str] = {}

    def holds_for(self, beside: str) -> bool:
        """Whether what it has read is that project as it is now."""
        return beside == self._beside and not self._modules.watch.changed()

    def of(self, module: str, name: str) -> str:
        """The digest of a function, or nothing if its module is not the project's."""
        if (module, name) not in self._digests:
            file = self._modules.find(module)
            self._digests[module, name] = "" if file is None else self._digest(file, module, name)
        return self._digests[module, name]

    def _digest(self, file: str, module: str, name: str) -> str:
        if file not in self._files:
            try:
                outline = Outline(self._modules.source(file), _may_be_called_alone)
            except UNREADABLE as error:
                raise UserError(f"cannot read {file}: {error}") from error
            # A function that nothing in the file mentions is some other node's.
            mentioned = outline.rest.reads.union(*(part.mentions for part in outline.functions))
            self._files[file] = outline, [outline.rest, *outline.reach(mentioned)]
        outline, shared = self._files[file]
        defined = outline.rest.binds | outline.by_name.keys()
        if defined.isdisjoint((name, "*", "__getattr__")) and "globals" not in outline.rest.calls:
            raise UserError(f"{file} has no `{name}`{did_you_mean(name, defined)}")
        return self._modules.digest(file, [*shared, *outline.reach([name])], frozenset({(0, module)}))


def _may_be_called_alone(tree: Definition, at_top: bool) -> bool:
    """A decorator may put the function where others find it without naming it."""
    return at_top and not isinstance(tree, ast.Lambda) and not tree.decorator_list


def _module_file(folders: list[str], words: list[str]) -> str | None:
    stems = (os.path.join(folder, *words) for folder in folders)
    files = (file for stem in stems for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"))
    found = next(filter(os.path.isfile, files), None)
    return None if found is None or is_library(found) else found
