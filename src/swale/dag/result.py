"""What `Dag.execute` gives, and what it raises."""

from typing import Any

import msgspec

from swale.errors import SwaleError
from swale.flow.status import SKIPPED, SUCCEEDED, Status


class Result(msgspec.Struct, frozen=True):
    """How each node ended, by name. Times are in seconds."""

    outputs: dict[str, Any]
    """Of the nodes that succeeded, as a parameter without an annotation would get them."""
    states: dict[str, Status]
    errors: dict[str, BaseException]
    """Of the nodes that failed: what the function raised, or else a `NodeFailed`."""
    reasons: dict[str, str]
    """Why each of the others is skipped, blocked or cancelled."""
    durations: dict[str, float]
    """The time that each node's attempts took together, without its waits."""
    duration: float

    @property
    def ok(self) -> bool:
        """Whether every node succeeded or was skipped."""
        return all(state in (SUCCEEDED, SKIPPED) for state in self.states.values())


class NodeFailed(SwaleError):
    """A node failed other than by an exception of its function: a contract, a timeout or a program, say."""

    result: Result
    """What had been done when `Dag.execute` raised this."""
