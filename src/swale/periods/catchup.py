"""What a schedule that has come due runs, and what it misses."""

import math
from typing import Literal

import msgspec

from swale.periods.cron import Cron

Policy = Literal["latest", "all", "skip"]
Reason = Literal[
    "outside_window",
    "superseded",
    "catchup_max",
    "catchup_skip",
    "overlap",
    "paused",
    "before_start",
    "run_exists",
]

_PASSED_OVER: dict[Policy, Reason] = {"latest": "superseded", "all": "catchup_max", "skip": "catchup_skip"}


class Miss(msgspec.Struct, frozen=True):
    """`count` occurrences in a row that made no run, from `first` to `last`."""

    reason: Reason
    count: int
    first: float
    last: float


class FiringPlan(msgspec.Struct, frozen=True):
    """The occurrences to run, oldest first, the misses before them, and when the schedule is next due."""

    occurrences: tuple[float, ...]
    misses: tuple[Miss, ...]
    next: float | None


def plan_firing(
    cron: Cron,
    due: float,
    now: float,
    *,
    policy: Policy,
    limit: int | None,
    window: float | None,
    grace: float = 60.0,
    batch: int = 1000,
) -> FiringPlan:
    """Account for `due`, which need not match the cron, and for each later occurrence up to `now`.

    Those older than `window` are missed. Of the rest, `latest` runs the newest, `all` the newest `limit`,
    and `skip` the newest if it is at most `grace` late. Past `batch` runs, `next` is still due.
    """
    misses: list[Miss] = []
    upcoming: float | None = due
    if window is not None and due < (edge := now - max(window, grace)):
        misses.append(_miss(cron, due, math.nextafter(edge, -math.inf), "outside_window"))
        upcoming = cron.after(misses[-1].last)
    if upcoming is not None and upcoming <= now:
        waiting = _miss(cron, upcoming, now, _PASSED_OVER[policy]) if policy != "all" or limit else None
        if waiting and (excess := waiting.count - _allowance(policy, limit, now - waiting.last <= grace)) > 0:
            misses.append(_oldest(cron, waiting, excess))
            upcoming = cron.after(misses[-1].last)
    occurrences: list[float] = []
    while upcoming is not None and upcoming <= now and len(occurrences) < batch:
        occurrences.append(upcoming)
        upcoming = cron.after(upcoming)
    return FiringPlan(tuple(occurrences), tuple(misses), upcoming)


def missed(cron: Cron, first: float, until: float, reason: Reason) -> Miss | None:
    """The occurrences in [first, until] as one miss, or None if there are none."""
    earliest = cron.after(math.ceil(first) - 1)
    return None if earliest is None or earliest > until else _miss(cron, earliest, until, reason)


def _allowance(policy: Policy, limit: int | None, on_time: bool) -> int:
    if policy == "all" and limit is not None:
        return limit
    return 1 if policy == "latest" or on_time else 0


def _miss(cron: Cron, first: float, until: float, reason: Reason) -> Miss:
    """`first` and the occurrences after it, up to `until`."""
    later = cron.count(first, until)
    last = cron.before(math.floor(until) + 1) if later else first
    assert last is not None
    return Miss(reason, 1 + later, first, last)


def _oldest(cron: Cron, miss: Miss, count: int) -> Miss:
    """The first `count` of a miss. Each halving counts only its own half, so all of them cost two counts."""
    if count == 1:
        return Miss(miss.reason, 1, miss.first, miss.first)
    low, high, wanted = math.floor(miss.first), math.floor(miss.last), count - 1
    while high - low > 1:
        middle = (low + high) // 2
        held = cron.count(low, middle)
        if held >= wanted:
            high = middle
        else:
            low, wanted = middle, wanted - held
    return Miss(miss.reason, count, miss.first, float(high))
