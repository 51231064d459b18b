"""The errors that swale raises, and those that a node's function raises to speak to it.

Anything else that escapes is a bug in swale.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class SwaleError(Exception):
    """An error whose message is complete: what happened, where, and what to do."""

    def __reduce__(self) -> tuple[Any, ...]:
        # By default a copy, as for another process, is made by giving the message to the constructor.
        return Exception.__new__, (type(self), *self.args), vars(self)


class UserError(SwaleError):
    """A mistake in what was asked. Asking again the same way gives the same error."""


class NotFound(UserError):
    """The graph, run, node, schedule or backfill that was named does not exist."""


class Refused(UserError):
    """The request is well formed, but the state of the store does not allow it."""


class MissingExtra(UserError):
    """A feature needs packages that are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the `{extra}` extra: install swale again from its checkout "
            f"with `pip install '.[{extra}]'`"
        )


class StoreError(SwaleError):
    """The store cannot be read or written at present. Nothing that was acknowledged is lost."""


class Fault(NamedTuple):
    """One thing that is wrong with a definition, and where it stands."""

    message: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        if self.line is None:
            return f"{self.file}: {self.message}" if self.file else self.message
        return (
            f"{self.file}:{self.line}: {self.message}" if self.file else f"line {self.line}: {self.message}"
        )


class DefinitionError(UserError):
    """A definition does not load. `faults` holds everything that is wrong with it."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = tuple(faults)


class PermanentError(Exception):
    """Raised by a node's function to fail without a retry."""


class Skip(Exception):
    """Raised by a node's function to say that it was not needed. The message is kept as the reason."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The tail of a message that suggests the choice nearest to `word`, or nothing."""
    import difflib

    nearest = difflib.get_close_matches(word, list(choices), n=1)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""
