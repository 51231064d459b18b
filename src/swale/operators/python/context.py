"""What a function is told about its attempt."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from swale.operators.python.cancel import CancelToken
from swale.periods.interval import Interval


class Context:
    """The value of a function's `ctx` parameter. A unit test makes one with the fields that it needs."""

    def __init__(
        self,
        *,
        graph: str = "",
        node: str = "",
        partition: str = "none",
        interval: Interval | None = None,
        scheduled_for: datetime | None = None,
        params: dict[str, Any] | None = None,
        run_id: str = "",
        attempt: int = 1,
        idempotency_key: str = "",
        inputs: dict[str, Any] | Callable[[], dict[str, Any]] | None = None,
        item: Any = None,
        cancel: CancelToken | None = None,
    ) -> None:
        self.graph = graph
        self.node = node
        self.partition = partition
        # `Any` rather than `None`, so that a partitioned graph's functions need not rule it out for mypy.
        self.interval: Interval | Any = interval
        """The partition's bounds. None in a run that is neither partitioned nor scheduled."""
        self.scheduled_for = scheduled_for
        self.params = {} if params is None else params
        self.run_id = run_id
        self.attempt = attempt
        self.idempotency_key = idempotency_key
        """The same over retries and interruptions, and different for each run, rerun and member."""
        self.item = item
        self._inputs = {} if inputs is None else inputs
        self._cancel = cancel or CancelToken()
        self.watches_cancel = False
        """Whether the function has looked at `cancel`, and so is left to stop by itself."""

    @property
    def inputs(self) -> dict[str, Any]:
        """The output of each upstream that succeeded, and None for each that was skipped."""
        if callable(self._inputs):
            self._inputs = self._inputs()
        return self._inputs

    @property
    def cancel(self) -> CancelToken:
        """Set when the attempt is to stop: on a cancel, a timeout or another node's `fail_fast`."""
        self.watches_cancel = True
        return self._cancel

    def __repr__(self) -> str:
        return f"Context({self.run_id!r}, attempt={self.attempt})"
