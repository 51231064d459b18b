"""What grows old beside runs."""

from collections.abc import Callable, Iterator
from itertools import chain

from swale.engine.alerts.judging import put_incident
from swale.engine.retention.background import PER_TURN, SHORTEST_PERIOD, Background, Steps, in_turns
from swale.engine.retention.results import is_outdated
from swale.engine.turn import Change
from swale.engine.world import World
from swale.store import keys
from swale.store.alerts import Incident
from swale.store.ledger import decode
from swale.store.orders import Answer, BackfillRecord, MissRecord
from swale.store.records import DeadJob, RunRecord
from swale.store.writing import count, encode, put_backfill

_SCHEDULE_LIMITS = f"{keys.LIMITS}schedule:"


class Answers(Background):
    """Answers go at exactly the retention's age, as the runs that they made do."""

    period = 600.0

    def steps(self) -> Steps:
        return in_turns(_oldest(self, keys.ANSWERS, Answer, lambda key, answer: answer.at))


class Housekeeping(Background):
    """All that can wait an hour. A pass costs a few reads for each graph, so none comes sooner."""

    def __init__(self, world: World, retention: float, sweeper: Background) -> None:
        super().__init__(world, retention)
        self.period = min(max(retention, SHORTEST_PERIOD), 3600.0)
        self._sweeper = sweeper

    def is_due(self, since: float) -> bool:
        return since + self.retention <= self.world.clock.now()

    def steps(self) -> Steps:
        return in_turns(
            chain(
                self._misses(),
                self._dead_jobs(),
                self._backfills(),
                self._incidents(),
                self._limit_tokens(),
                self._damaged(),
                self._outdated_remains(),
            )
        )

    def _misses(self) -> Iterator[Change]:
        for graph in self.folders(keys.MISSES):
            yield from _oldest(self, keys.misses(graph), MissRecord, lambda key, miss: miss.last)

    def _dead_jobs(self) -> Iterator[Change]:
        for pool in self.folders(keys.DEAD):
            prefix = f"{keys.DEAD}{pool}/"
            for change in _oldest(self, prefix, DeadJob, lambda key, job: keys.instant(key.split("/")[-2])):
                count(change, keys.pool_count(pool, "dead"), -1)
                yield change

    def _backfills(self) -> Iterator[Change]:
        for key, raw, backfill in _records(self, keys.BACKFILLS, BackfillRecord):
            if not backfill.unfinished and self.is_due(backfill.ended_at or backfill.created_at):
                change = Change({key: raw})
                put_backfill(change, backfill, None)
                yield change

    def _incidents(self) -> Iterator[Change]:
        """One that has a time to come back at may still owe a message."""
        for key, raw, incident in _records(self, keys.INCIDENTS, Incident):
            if incident.due is None and self.is_due(incident.updated):
                change = Change({key: raw})
                put_incident(change, key.removeprefix(keys.INCIDENTS), incident, None)
                yield change

    def _limit_tokens(self) -> Iterator[Change]:
        """A share cannot grow without changing the token, so the check shows that there is still none."""
        store = self.world.store
        for key, token in self.world.ledger.rows(_SCHEDULE_LIMITS):
            schedule = key.removeprefix(_SCHEDULE_LIMITS).partition("/")[0]
            limit = f"schedule:{schedule}"
            deleted = key == keys.limit_token(limit) and store.get(keys.SCHEDULES + schedule) is None
            if deleted and store.scan(keys.limits(limit), limit=2) == [(key, token)]:
                yield Change({key: token}, {key: None})

    def _damaged(self) -> Iterator[Change]:
        """Their age counts from when they were first seen here."""
        ledger = self.world.ledger
        for key, _ in ledger.rows(keys.DAMAGED, page=4):
            change = Change()
            since = ledger.see(keys.UNWANTED + key, float).expect(change)
            if since is None:
                change.writes[keys.UNWANTED + key] = encode(self.world.clock.now())
            elif self.is_due(since):
                change.writes = {key: None, keys.UNWANTED + key: None}
            if change.writes:
                yield change

    def _outdated_remains(self) -> Iterator[Change]:
        for graph in self.folders(keys.REMAINS):
            with self.tolerating_faults():
                latest = self.world.ledger.latest_run(graph)
                if latest is None or latest.partitioned:
                    continue
                for _, _, run in _records(self, keys.expired_runs(graph), RunRecord):
                    if is_outdated(self.world, run, self.retention):
                        note = keys.SWEEPS + keys.run_path(graph, run.partition)
                        yield Change({}, {note: b"outdated"}, then=[self._sweeper.ask])


def _records[T](chore: Background, prefix: str, kind: type[T]) -> Iterator[tuple[str, bytes, T]]:
    for key, raw in chore.world.ledger.rows(prefix, page=PER_TURN):
        with chore.tolerating_faults():
            yield key, raw, decode(key, raw, kind)


def _oldest[T](
    chore: Background, prefix: str, kind: type[T], since: Callable[[str, T], float]
) -> Iterator[Change]:
    """Removes those that are due, of records whose keys are nearly in order of age."""
    young = 0
    for key, raw, record in _records(chore, prefix, kind):
        if chore.is_due(since(key, record)):
            young = 0
            yield Change({key: raw}, {key: None})
        elif (young := young + 1) == PER_TURN // 2:
            return
