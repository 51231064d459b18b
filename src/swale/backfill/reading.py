"""Looking at a stored backfill. Nothing here writes or takes its lock."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from swale.backfill.history import INTERRUPTED, Manifest, Record, ended, recounted
from swale.backfill.layout import Layout, Location, State, check_id
from swale.errors import NotFound
from swale.periods.eligibility import Rerun, Status, Summary
from swale.store.opening import open_store


def manifest(store: Location, id: str) -> Manifest:
    """What a backfill is. Its `plan` resumes it."""
    with _opened(store, id) as (_, found, _):
        return found


def summarize(store: Location, id: str, rerun: Rerun | None = None) -> Summary:
    """The counts, at a cost that does not depend on the plan. `skipped` is what `rerun` would leave alone."""
    with _opened(store, id) as (layout, _, state):
        summary = state.summary
        if summary.running and not layout.store.alive([state.executor]):
            # An executor that finished since the state was read has left better counts behind.
            state = layout.head()[1]
            summary = state.summary
            if not layout.store.alive([state.executor]):
                summary = recounted(summary, Status.RUNNING, Status.CANCELLED, summary.running)
        return replace(summary, skipped=summary.unselected(rerun))


def records(store: Location, id: str, *, reverse: bool = False) -> Iterator[Record]:
    """The partitions that have been attempted, in the plan's order. All others are queued."""
    with _opened(store, id) as (layout, found, state):
        for stored in layout.scan(found.plan, state.round, reverse):
            yield _as_it_stands(layout, found, stored)


def record(store: Location, id: str, key: str) -> Record:
    """The record of one partition of the plan, attempted or not."""
    with _opened(store, id) as (layout, found, state):
        index = found.plan.index(key)
        if index is None:
            raise NotFound(f"`{key}` is not a partition of backfill `{id}`: take keys from `plan.slices()`")
        return _as_it_stands(layout, found, layout.read(found.plan, state.round, index))


@contextmanager
def _opened(location: Location, id: str) -> Iterator[tuple[Layout, Manifest, State]]:
    check_id(id)
    with open_store(location) as store:
        layout = Layout(store, id)
        yield layout, *layout.head()[:2]


def _as_it_stands(layout: Layout, found: Manifest, stored: Record) -> Record:
    """An attempt whose executor has died is not running, and the next executor will record as much."""
    if stored.status is not Status.RUNNING:
        return stored
    state = layout.head()[1]
    if layout.store.alive([state.executor]):
        return stored
    last = layout.read(found.plan, state.round, stored.index)
    return ended(last, Status.CANCELLED, INTERRUPTED, None) if last.status is Status.RUNNING else last
