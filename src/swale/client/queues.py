"""The work in each pool, as counts and as a list of what has failed for good."""

import builtins
from collections import Counter, defaultdict
from datetime import datetime
from itertools import islice

from swale.client.connection import Connection
from swale.client.inspection import Inspection
from swale.client.views import View, moment
from swale.engine.options import DEFAULT_POOL
from swale.errors import NotFound, did_you_mean
from swale.flow.status import READY, RUNNING
from swale.store import keys
from swale.store.records import DeadJob, EngineRecord, RunStatus

_PREFIX = "swale-pool-"


class QueueView(View, frozen=True):
    """A pool's tasks: ready to start, waiting out a backoff or a poll, running, succeeded, and failed."""

    name: str
    pool: str
    size: int | None
    """Of a named pool, as a daemon has set it."""
    pending: int
    scheduled: int
    claimed: int
    done: int
    dead: int


class DeadJobView(View, frozen=True):
    """A task instance that failed, after `attempts` of the `allowed`."""

    id: str
    run_id: str
    attempts: int
    allowed: int
    enqueued: datetime
    error: str


class Queues:
    """`Client.queues`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> builtins.list[QueueView]:
        """Every pool, by name."""
        connection = self._connection
        counts, sizes = self._stored()
        ledger, now = connection.ledger, connection.clock.now()
        for seen in ledger.indexed_runs(ledger.rows(keys.UNSETTLED)):
            if seen.record is not None and (seen.record.owner or seen.record.state is not RunStatus.QUEUED):
                for task in Inspection(connection, seen.record).run.state.tasks.values():
                    tally = counts[task.task.pool or DEFAULT_POOL]
                    if task.status is READY:
                        tally["scheduled" if task.not_before > now else "pending"] += 1
                    elif task.status is RUNNING and task.members is None:
                        tally["claimed"] += 1
        columns = "pending", "scheduled", "claimed", "done", "dead"
        return [
            QueueView(_PREFIX + pool, pool, sizes.get(pool), *(tally[column] for column in columns))
            for pool, tally in sorted(counts.items())
        ]

    def dead(self, queue: str, *, limit: int = 20) -> builtins.list[DeadJobView]:
        """The oldest failures of a queue or pool that retention has not removed."""
        pool, known = queue.removeprefix(_PREFIX), self._stored()[0]
        if pool not in known and all(view.pool != pool for view in self.list()):
            raise NotFound(
                f"queue `{queue}` does not exist{did_you_mean(queue, (_PREFIX + name for name in known))}"
            )
        jobs = self._connection.ledger.records(f"{keys.DEAD}{pool}/", DeadJob, page=min(limit, 1000) + 1)
        return [
            DeadJobView(job.id, job.run_id, job.attempts, job.allowed, moment(job.started), job.error)
            for job in islice(jobs, limit)
        ]

    def _stored(self) -> tuple[dict[str, Counter[str]], dict[str, int]]:
        ledger = self._connection.ledger
        sizes = ledger.counters(keys.POOLS)
        counts: dict[str, Counter[str]] = defaultdict(
            Counter, {pool: Counter() for pool in [DEFAULT_POOL, *sizes]}
        )
        for name, value in ledger.counters(keys.POOL_COUNTS).items():
            pool, _, column = name.partition("/")
            counts[pool][column] = value
        for engine in ledger.records(keys.ENGINES, EngineRecord):
            for pool, done in engine.done.items():
                counts[pool]["done"] += done
        return counts, sizes
