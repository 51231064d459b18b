"""What a store holds about alerts: causes yet to be judged, each graph's incident, and letters to send."""

from typing import Literal

from swale.store.records import Record

Kind = Literal["failed", "late", "missed"]


class Message(Record, frozen=True):
    """What a person reads. It is plain text, and masked."""

    title: str
    body: str
    tone: Literal["info", "success", "warning", "failure"]


class Mark(Record, frozen=True):
    """A run, and where it stands among its graph's runs."""

    requested: float
    partition: str


class Trouble(Record, frozen=True, tag="trouble"):
    """Something went wrong, `count` times. With `until`, it lasts until that run or a later one completes."""

    kind: Kind
    message: Message
    subject: str
    count: int = 1
    until: Mark | None = None


class Completion(Record, frozen=True, tag="completion"):
    """A run completed, which may be a recovery."""

    run: Mark
    backfill: bool = False


class News(Record, frozen=True, tag="news"):
    """Something that happens once, and so is never held back."""

    message: Message


class Deadline(Record, frozen=True, tag="deadline"):
    """The partition of an occurrence should be complete by now."""

    partition: str
    occurrence: float
    seconds: float


class Cause(Record, frozen=True):
    """Written with what it tells of, and used up by one engine. With no `what`, an incident's time is up."""

    what: Trouble | Completion | News | Deadline | None = None
    urls: tuple[str, ...] = ()
    """The graph's `notify`, not rendered."""
    engine: str | None = None
    """The foreground command that sees to it while it lives: it may have variables that no daemon has."""


class Repeats(Record, frozen=True):
    """One kind of trouble: when it was last told of, and what has been held back since."""

    latest: Message
    sent: float | None = None
    held: int = 0
    subjects: tuple[str, ...] = ()


class Incident(Record, frozen=True):
    """A graph's recent trouble. `due` is when it must be looked at again, if ever."""

    urls: tuple[str, ...] = ()
    repeats: dict[Kind, Repeats] = {}
    open: tuple[Mark, ...] = ()
    """The last runs that failed or were late, since the last recovery."""
    mended_by: str | None = None
    """The partition that has ended the trouble, until that is told."""
    recovered: float | None = None
    updated: float = 0.0
    due: float | None = None


class Letter(Record, frozen=True):
    """A message on its way to one URL, which is not rendered."""

    message: Message
    url: str
    position: int
    """Of the URL in `notify`."""
    created: float
    due: float = 0.0
    failures: int = 0
    owner: str | None = None
    """The engine that alone may send it, while it lives."""
