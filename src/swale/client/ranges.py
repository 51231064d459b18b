"""Which of a graph's partitions a reader looks at, so that no answer has to read its whole history."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product, takewhile

from swale.client.connection import Connection
from swale.engine.blueprints import Blueprint
from swale.engine.inputs import Inputs
from swale.errors import UserError
from swale.periods.keys import from_sort_key, read_spelling, sort_key
from swale.periods.partitions import Grid
from swale.periods.tangles import in_time_order
from swale.store import keys
from swale.store.ledger import Ledger, decode
from swale.store.records import RunRecord

RECORDS = 8000
"""About how many records are read for an answer whose range is left open."""
_PARTITIONS = 100_000
_UNDATED = 100
"""How many runs that are for no date are passed over in looking for the end of a history."""


def window(
    connection: Connection, blueprint: Blueprint, first: str | None, last: str | None, most: int
) -> tuple[list[str], bool]:
    """The newest `most` partitions of a range, and whether older ones were left out."""
    grid, name = blueprint.grid, blueprint.graph.name
    if not grid.partitioned:
        latest = connection.latest_run(name)
        return [latest.partition if latest else "none"], False
    numbers = list(_ends(connection.ledger, blueprint))
    if grid.start is not None and (start := grid.number(grid.start)) is not None:
        numbers = [start, *(number for number in numbers if number > start)]
    ended = (grid.number(grid.at(connection.clock.now())) or 0) - 1
    if blueprint.graph.schedule is not None and numbers:
        numbers.append(max(ended, min(numbers)))
    first, last = (connection.partition(name, end) if end == "latest" else end for end in (first, last))
    low, high = (grid.number(grid.key(end)) if end else None for end in (first, last))
    numbers += (end for end in (low, high) if end is not None)
    if not numbers:
        return [], False
    low, high = min(numbers) if low is None else low, max(numbers) if high is None else high
    if low > high:
        raise UserError(
            f"the range from `{first}` to `{last}` is empty: the first must not come after the last"
        )
    if first is not None and high - low >= _PARTITIONS:
        raise UserError(f"the range has {high - low + 1:,} partitions, and at most {_PARTITIONS:,} are shown")
    cut = low if first is not None else max(low, high - most + 1)
    return [grid.name(number) for number in range(cut, high + 1)], cut > low


def _ends(ledger: Ledger, blueprint: Blueprint) -> Iterator[int]:
    """The numbers of the oldest and the newest partitions that have a run, kept or expired."""
    grid, name = blueprint.grid, blueprint.graph.name
    for prefix, reverse in product((keys.runs(name), keys.expired_runs(name)), (False, True)):
        start = prefix + keys.PAST_DATES if reverse else None
        stored = ledger.records(prefix, RunRecord, start=start, reverse=reverse, page=4)
        runs = in_time_order(grid, stored, lambda run: run.partition, reverse=reverse)
        numbers = (_number(grid, run) for run in islice(runs, _UNDATED))
        yield from islice((number for number in numbers if number is not None), 1)


def _number(grid: Grid, run: RunRecord) -> int | None:
    """A run from before the graph had these partitions stands on its date, if it is for one."""
    if (number := grid.number(run.partition)) is not None:
        return number
    day = read_spelling(run.partition[:8]) if run.partitioned or run.interval else None
    return None if day is None else grid.number(grid.at(day.time.replace(tzinfo=grid.zone).timestamp()))


def weight(connection: Connection, blueprint: Blueprint) -> int:
    """About how many records judging one partition reads."""
    grid = blueprint.grid
    records = len(blueprint.graph.nodes) + 2
    inputs = Inputs(connection.ledger, connection.blueprints)
    for entry in (entry for node in blueprint.graph.nodes for entry in node.inputs):
        producer = inputs.producer(entry.graph)
        if producer is not None and producer.grid.partitioned and grid.partitioned:
            span = grid.span(grid.at(connection.clock.now()), entry.first, entry.last)
            pieces = sum(1 for _ in islice(producer.grid.covering(span), RECORDS))
            records += pieces * (len(producer.graph.nodes) + 6)
    return records


def by_partition[T](
    ledger: Ledger, under: Callable[[str], str], graph: str, partitions: Sequence[str], kind: type[T]
) -> dict[str, dict[str, T]]:
    """The records that neighbouring partitions have `under` their runs' paths, read in one scan."""
    found: dict[str, dict[str, T]] = defaultdict(dict)
    if partitions:
        low, high = (under(keys.run_path(graph, end(partitions, key=sort_key))) for end in (min, max))
        prefix, past = under(graph), keys.past(high)
        rows = ledger.rows(prefix, start=low, page=min(8 * len(partitions), 2000))
        for key, raw in takewhile(lambda row: row[0] < past, rows):
            partition, _, rest = key[len(prefix) :].partition("/")
            found[partition][rest] = decode(key, raw, kind)
    return {from_sort_key(partition): records for partition, records in found.items()}
