"""Collecting all that is wrong with a definition, without the faults that only follow from another."""

from collections.abc import Callable, Iterator
from datetime import date, time

from swale.errors import DefinitionError, Fault, did_you_mean

KeyPath = tuple[str | int, ...]
"""The way to a value in a document, such as `("node", 3, "retries")`."""

Locate = Callable[[KeyPath], int | None]
"""Gives the line of a key path, or of the nearest key above it that was written."""

_SHOWN_CHARACTERS = 120
# A suggestion compares a word with every choice. This bounds the characters compared in one load.
_SUGGESTION_BUDGET = 500_000


class Faults:
    """The faults of one document, in the order in which they were found."""

    def __init__(self) -> None:
        self.unread: dict[KeyPath, object] = {}
        """The keys that were left out for a fault, and what stood there. Checks that need one keep quiet."""
        self._found: list[tuple[KeyPath, str, bool]] = []
        self._suggestions: dict[tuple[str, frozenset[str]], str] = {}
        self._budget = _SUGGESTION_BUDGET

    def __len__(self) -> int:
        return len(self._found)

    def add(self, path: KeyPath, message: str, *, named: bool = True) -> None:
        """Record a fault. One that lies in a node begins with the node's name, unless `named` is false."""
        # The items of an array that was read only in part have moved.
        self._found.append((path[:3] if path[:3] in self.unread else path, message, named))

    def has_unread(self, table: KeyPath, *keys: str) -> bool:
        """Whether one of those keys of the table was left out, whole or in part."""
        return bool(self.unread) and any((*table, key) in self.unread for key in keys)

    def may_hide(self, table: KeyPath, name: str) -> bool:
        """Whether that name may be among what was left out of the table."""
        written = self.unread.get(table, {})
        return not isinstance(written, dict) or name in written

    def unread_names(self, key: str) -> frozenset[str]:
        """The names that the author may have meant, wherever that key of a node was left out."""
        return frozenset(
            name
            for path, value in self.unread.items()
            if path[0] == "node" and path[2:] == (key,)
            for name in _names_in(value)
        )

    def suggest(self, word: str, choices: frozenset[str]) -> str:
        """`did_you_mean`, while the budget for it lasts."""
        if (word, choices) not in self._suggestions:
            cost = len(word) * len(choices)
            if cost > self._budget or len(word) > _SHOWN_CHARACTERS:
                return ""
            self._budget -= cost
            self._suggestions[word, choices] = did_you_mean(word.lower(), choices)
        return self._suggestions[word, choices]

    def error(
        self, node_name: Callable[[int], str], file: str | None, locate: Locate | None
    ) -> DefinitionError:
        """The error that reports them all, one a line."""
        faults = []
        for path, message, named in self._found:
            if named and path[0] == "node" and len(path) > 1 and isinstance(index := path[1], int):
                name = node_name(index)
                message = f"node {quoted(name) if name else index + 1}: {message}"
            faults.append(Fault(_one_line(message), file, locate(path) if locate else None))
        return DefinitionError(faults)


def quoted(text: str) -> str:
    """Text from a definition, as a message shows it."""
    return f"`{text}`" if len(text) <= _SHOWN_CHARACTERS else f"`{text[:_SHOWN_CHARACTERS]}...`"


def dotted(path: KeyPath) -> str:
    """A key path as a message shows it, such as `argv.1` in backticks."""
    return quoted(".".join(map(str, path)))


def describe(value: object) -> str:
    """A value that was not expected, as a message shows it."""
    match value:
        case str():
            return quoted(value)
        case bool():
            return f"`{value}`".lower()
        case int() if value.bit_length() > 64:
            return "a number this large"
        case int() | float():
            return f"the number {value}"
        case date() | time():
            return f"the {type(value).__name__} {value.isoformat()}"
        case list() | tuple():
            return "an array"
        case dict():
            return "a table"
        case _:
            return f"a value of type `{type(value).__name__}`"


def _names_in(value: object) -> Iterator[str]:
    for item in value if isinstance(value, list | tuple) else (value,):
        if isinstance(item, str) or (isinstance(item, int) and item.bit_length() < 64):
            yield str(item)


def _one_line(message: str) -> str:
    if message.isprintable():
        return message
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)
