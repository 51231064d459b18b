"""Runs a function over a plan: a few partitions at a time, each attempt recorded before it starts."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from queue import SimpleQueue
from typing import Literal

import msgspec
from msgspec.structs import replace

from swale.backfill.calls import Outcome, Partition, call
from swale.backfill.history import Record, started
from swale.backfill.layout import Location, check_id
from swale.backfill.ledger import Ledger, stored_ledger
from swale.errors import UserError
from swale.operators.python.cancel import Cancelled, CancelToken
from swale.periods.eligibility import Rerun, Status, Summary, eligible
from swale.periods.plans import Plan

OnFailure = Literal["stop", "continue", "fail-fast", "fail_fast"]


class _Options(msgspec.Struct, frozen=True):
    max_parallel: int
    retries: int
    reverse: bool
    on_failure: str
    rerun: Rerun | None

    def __post_init__(self) -> None:
        for name, value, least in (("max_parallel", self.max_parallel, 1), ("retries", self.retries, 0)):
            if not isinstance(value, int) or value < least:
                raise UserError(f"{name} is {value!r}, and must be a whole number of at least {least}")
        if self.on_failure not in ("stop", "continue", "fail-fast"):
            raise UserError(f"on_failure is `{self.on_failure}`: use `stop`, `continue` or `fail-fast`")
        eligible(Status.QUEUED, self.rerun)


def execute(
    plan: Plan,
    fn: Callable[[Partition], object],
    *,
    max_parallel: int = 1,
    retries: int = 0,
    reverse: bool = False,
    on_failure: OnFailure = "stop",
    rerun: Rerun | None = None,
    store: Location | None = None,
    id: str | None = None,
    cancel: CancelToken | None = None,
    on_record: Callable[[Record], object] | None = None,
) -> Summary:
    """Call `fn` in threads for each partition that is eligible. An exception fails the attempt.

    With `store` and `id` the same call resumes. `on_record` is told of each start and end, one at a time.
    `cancel` or Ctrl-C ends it once the running calls have: with `Cancelled` or `KeyboardInterrupt`.
    """
    options = _Options(max_parallel, retries, reverse, str(on_failure).replace("_", "-"), rerun)
    if not isinstance(plan, Plan):
        raise UserError(f"the first argument must be what `backfill.plan` gives, and is {plan!r}")
    if not callable(fn):
        raise UserError(f"the second argument must be a function of one partition, and is {fn!r}")
    stop, interrupt = CancelToken(), CancelToken()
    books = _books(plan, store, id, rerun, interrupt)

    def conduct() -> Summary:
        with books as ledger:
            return _Execution(ledger, fn, options, stop, id or "backfill", on_record).run()

    # Ctrl-C lands in the caller's thread, so the books are kept in another, where it cannot tear them.
    with ExitStack() as stack:
        interrupt.on_cancel(stop.cancel)
        if cancel is not None:
            stack.callback(cancel.on_cancel(interrupt.cancel))
        conductor = stack.enter_context(ThreadPoolExecutor(1, "swale-backfill"))
        stack.push(lambda kind, *_: stop.cancel() if kind else None)
        summary = _awaited(conductor.submit(conduct))
    if interrupt.cancelled and not summary.complete:
        reason = "was cancelled" if cancel and cancel.cancelled else "lost its lease on the store"
        error = Cancelled(f"the backfill {reason} with {summary.succeeded:,} of {summary.total:,} succeeded")
        error.result = summary
        raise error
    return summary


def _awaited(future: Future[Summary]) -> Summary:
    # A signal that the kernel hands to another thread does not wake this one, so it looks up now and then.
    while not wait([future], timeout=0.2).done:
        pass
    return future.result()


def _books(
    plan: Plan, store: Location | None, id: str | None, rerun: Rerun | None, interrupt: CancelToken
) -> AbstractContextManager[Ledger]:
    if store is None and id is None:
        return nullcontext(Ledger(plan))
    if store is None or id is None:
        raise UserError("a backfill that can be resumed needs both `store` and `id`")
    check_id(id)
    return stored_ledger(plan, store, id, afresh=rerun == "all", lost=interrupt.cancel)


class _Execution:
    """Each turn commits the outcomes that have come together with the new starts, and then starts those."""

    def __init__(
        self,
        ledger: Ledger,
        fn: Callable[[Partition], object],
        options: _Options,
        stop: CancelToken,
        id: str,
        on_record: Callable[[Record], object] | None,
    ) -> None:
        self._ledger = ledger
        self._fn = fn
        self._options = options
        self._stop = stop
        self._id = id
        self._on_record = on_record
        self._waiting: Iterator[Record] = ledger.selected(options.rerun, options.reverse)
        self._retries_left: dict[int, int] = {}
        """For each partition that holds a slot."""
        self._changed: list[Record] = []

    def run(self) -> Summary:
        skipped = self._ledger.summary.unselected(self._options.rerun)
        finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
        with ThreadPoolExecutor(self._options.max_parallel, "swale-partition") as threads:
            try:
                while True:
                    self._fill_slots()
                    for record in self._commit():
                        threads.submit(call, self._fn, record, self._stop).add_done_callback(finished.put)
                    if not self._retries_left:
                        return replace(self._ledger.summary, skipped=skipped)
                    self._settle(finished.get().result())
                    while not finished.empty():
                        self._settle(finished.get().result())
            except BaseException:
                self._stop.cancel()
                raise

    def _fill_slots(self) -> None:
        while len(self._retries_left) < self._options.max_parallel and not self._stop.cancelled:
            record = next(self._waiting, None)
            if record is None:
                return
            self._start(record, self._options.retries)

    def _start(self, record: Record, retries: int) -> None:
        self._retries_left[record.index] = retries
        self._note(record, started(record, f"{self._id}__{uuid.uuid4()}"))

    def _settle(self, outcome: Outcome) -> None:
        record = outcome.after
        self._note(outcome.before, record)
        retries = self._retries_left.pop(record.index)
        if record.status is not Status.FAILED:
            return
        if retries and not outcome.permanent and not self._stop.cancelled:
            self._start(record, retries - 1)
        elif self._options.on_failure == "stop":
            self._waiting = iter(())
        elif self._options.on_failure == "fail-fast":
            self._stop.cancel()

    def _note(self, old: Record, new: Record) -> None:
        self._ledger.note(old, new)
        self._changed.append(new)

    def _commit(self) -> list[Record]:
        """Make the turn's changes durable, tell of them, and return the attempts to start."""
        self._ledger.commit()
        changed, self._changed = self._changed, []
        if self._on_record:
            for record in changed:
                self._on_record(record)
        return [record for record in changed if record.status is Status.RUNNING]
