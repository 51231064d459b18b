"""What one pass of the engine decides: writes to commit, and what to do once they are durable."""

from collections.abc import Callable

import msgspec

from swale.engine.events import Event
from swale.operators.job import Job
from swale.store.interface import Batch


class Change(Batch):
    """Writes, with the consequences that wait for them."""

    starts: list[Job] = []
    stops: list[Job] = []
    events: list[Event] = []
    then: list[Callable[[], object]] = []
    undo: list[Callable[[], object]] = []
    """Called instead of the rest, if one of its checks fails."""


class Turn(msgspec.Struct):
    """One commit. `own` touches only what this engine owns; each contested change stands or falls alone."""

    now: float
    monotonic: float
    waited: float = 0.0
    """The seconds that the engine has spent between turns, up to this one."""
    own: Change = msgspec.field(default_factory=Change)
    contested: list[Change] = []
    lost: list[Change] = []
    signalled: bool = False
    """The store has signalled a change since the turn before."""
    last: bool = False
    """It ends the engine's registration."""

    def drop(self, lose: Callable[[Change], bool]) -> None:
        """Give up some of the contested changes."""
        kept: list[Change] = []
        for change in self.contested:
            (self.lost if lose(change) else kept).append(change)
        self.contested = kept
