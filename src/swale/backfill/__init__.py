"""Cut a range of time into partitions and run a function over them, resumably if given a store."""

from datetime import date

from swale.backfill.calls import Partition
from swale.backfill.execution import execute
from swale.backfill.history import Attempt, Manifest, Record
from swale.backfill.reading import manifest, record, records, summarize
from swale.periods.eligibility import Status, Summary, eligible
from swale.periods.plans import Plan, Slice, plan_clipped
from swale.periods.ranges import parse_range

__all__ = [
    "Attempt",
    "Manifest",
    "Partition",
    "Plan",
    "Record",
    "Slice",
    "Status",
    "Summary",
    "eligible",
    "execute",
    "manifest",
    "parse_range",
    "plan",
    "record",
    "records",
    "summarize",
]


def plan(start: str | date, end: str | date, partition: str = "daily", timezone: str = "UTC") -> Plan:
    """The partitions from `start` to `end`. An end that is a date is included; a timestamp is not."""
    return plan_clipped(partition, timezone, start, end)
