"""Time order where sort keys cannot give it.

Clocks that go back over the top of an hour interleave its keys with the next hour's. In Antarctica/Troll
`T02` comes before `T01b`, and on the same day in London after it, so only a grid can tell. The keys around
such a change are a tangle: in the order of sort keys they stand together, but shuffled.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby

from swale.periods import wallclock
from swale.periods.keys import read_spelling, sort_key
from swale.periods.partitions import Grid
from swale.periods.rulers import numbers
from swale.periods.wallclock import DAY, HOUR, MICROS


def tangle(grid: Grid, key: str) -> tuple[str, ...]:
    """The keys that this one is tangled with, itself included, oldest first. Nearly always there are none."""
    return _tangles(grid, key[:4]).get(key, ()) if grid.partitioned and "T" in key else ()


def time_rank(grid: Grid, key: str) -> str:
    """Text that orders a grid's keys by time: the sort key, or in a tangle the one that has its place."""
    keys = tangle(grid, key)
    return sorted(map(sort_key, keys))[keys.index(key)] if keys else sort_key(key)


def sort_bounds(grid: Grid, first: str, last: str) -> tuple[str, str]:
    """Sort keys between which lie those of all partitions from `first` to `last`, and perhaps a few more."""
    return (
        min(map(sort_key, tangle(grid, first) or [first])),
        max(map(sort_key, tangle(grid, last) or [last])),
    )


def in_time_order[T](
    grid: Grid, rows: Iterable[T], key: Callable[[T], str], *, reverse: bool = False
) -> Iterator[T]:
    """Rows that come in the order of their sort keys, in that of time. Only a tangle is read ahead."""
    for keys, group in groupby(rows, lambda row: tangle(grid, key(row))):
        if keys:
            yield from sorted(group, key=lambda row: keys.index(key(row)), reverse=reverse)
        else:
            yield from group


@lru_cache(maxsize=1024)
def _tangles(grid: Grid, year: str) -> Mapping[str, tuple[str, ...]]:
    spelling = read_spelling(year)
    if spelling is None:
        return {}
    begins = wallclock.reading_of(spelling.time)
    found: dict[str, tuple[str, ...]] = {}
    for change in wallclock.changes(grid.zone, begins - 2 * DAY, begins + 368 * DAY):
        back = wallclock.offset(grid.zone, change - 1) - wallclock.offset(grid.zone, change)
        if back > 0:
            # Sort keys move only within an hour of the clock, and a repeat may begin and end inside one.
            around = numbers(grid.ruler, (change - back - HOUR) * MICROS, (change + back + HOUR) * MICROS)
            keys = tuple(map(grid.name, around))
            if list(keys) != sorted(keys, key=sort_key):
                found |= dict.fromkeys(keys, keys)
    return found
