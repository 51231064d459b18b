"""The interface of an operator. The built-in ones use it just as a plug-in does."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec

if TYPE_CHECKING:
    from swale.operators.attempt import Attempt


ParamFault = tuple[tuple[str | int, ...], str]
"""The path to a value within a node's params, and what is wrong with it."""


class Seconds(float):
    """A duration, which a definition writes as text such as `90s` or `1h30m`."""

    def __str__(self) -> str:
        return f"{self:.3f}".rstrip("0").rstrip(".") + "s"


Duration = Annotated[Seconds, msgspec.Meta(extra_json_schema={"type": "string", "examples": ["30s", "5m"]})]
"""The type of a parameter that is a duration."""


def default_duration(seconds: float) -> Any:
    """The default of a `Duration` parameter."""
    return msgspec.field(default_factory=lambda: Seconds(seconds))


class Operator[P: msgspec.Struct](ABC):
    """A way to run nodes. One instance serves all the attempts of an engine, on that engine's loop."""

    Params: type[P]
    """The Struct that a node's `params` must convert to."""

    reads_markers: ClassVar[bool] = False
    """Whether its inputs keep their table markers, rather than get `{"path", "rows"}` in their place."""

    def check(self, params: P) -> Iterable[ParamFault]:
        """The faults that the type of `Params` cannot express. Called at load, before any rendering."""
        return ()

    def code(self, params: P, beside: str) -> str:
        """A digest of the code that the node runs, if any. `beside` is the definition's directory."""
        return ""

    def anticipate(self, attempt: Attempt[P]) -> None:  # noqa: B027
        """May be called while the attempt's start is being recorded, and `run` may never follow."""

    @abstractmethod
    def run(self, attempt: Attempt[P]) -> Awaitable[Any]:
        """Do one attempt, without blocking the loop. Gives the output, or an `Outcome`.

        The awaitable is cancelled when the attempt is stopped or times out. An exception is a transient
        failure, except for `PermanentError`, `UserError`, `Skip` and `Unresolved`.
        """

    async def close(self) -> None:  # noqa: B027
        """Release what the attempts shared. Another engine may use the operator afterwards."""
