"""One call of the user's function, and how it ended."""

import logging
import os
import traceback
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime

import msgspec

from swale.backfill.history import Record, ended
from swale.errors import PermanentError
from swale.operators.masking import mask
from swale.operators.python.cancel import CancelToken
from swale.periods.eligibility import Status

_LONGEST_ERROR = 4000
_log = logging.getLogger("swale.backfill")


class Partition(msgspec.Struct, frozen=True):
    """What the function is called with: the interval [start, end) to process, and this attempt at it."""

    key: str
    start: datetime
    end: datetime
    attempt: int
    """Counts from 1, over all executions of the backfill."""
    run_id: str
    cancel: CancelToken
    """Set when the function should give up, by raising. If it returns, the partition has succeeded."""


class Outcome(msgspec.Struct, frozen=True):
    """A record before and after an attempt ended."""

    before: Record
    after: Record
    permanent: bool = False


def call(fn: Callable[[Partition], object], record: Record, cancel: CancelToken) -> Outcome:
    """Make the record's last attempt. Whatever the function raises is in the outcome."""
    number, run_id = len(record.attempts), record.attempts[-1].run_id
    try:
        cancel.raise_if_cancelled()
        result = fn(Partition(record.key, record.start, record.end, number, run_id, cancel))
        if isinstance(result, Coroutine):
            import asyncio

            asyncio.run(result)
    except BaseException as error:
        status = Status.CANCELLED if cancel.cancelled else Status.FAILED
        if status is Status.FAILED:
            frames = error.__traceback__ and error.__traceback__.tb_next
            trace = _masked(traceback.format_exception(type(error), error, frames))
            _log.warning("attempt %d at partition %s failed\n%s", number, record.key, trace)
        message = _masked(traceback.format_exception_only(error))[:_LONGEST_ERROR]
        after = ended(record, status, message, datetime.now(UTC))
        return Outcome(record, after, isinstance(error, PermanentError))
    return Outcome(record, ended(record, Status.SUCCEEDED, None, datetime.now(UTC)))


def _masked(lines: list[str]) -> str:
    return mask("".join(lines).rstrip(), os.environ)
