"""What was reported is durable, and an outcome that an engine took is in the commit of that turn."""

from collections import defaultdict

from swale.engine.events import BackfillEvent, NodeEvent, RunEvent
from swale.periods.keys import sort_key
from swale.store.records import NodeRecord


class Acknowledgements:
    def __init__(self, oracle):
        self._records, self._store = oracle.records, oracle.history.store
        self._stored = defaultdict(list)
        self._delivered = defaultdict(list)
        self._taken = {}

    def committed(self, commit):
        for family in "node", "member", "run", "remains", "backfill":
            for key, (_, new) in commit[family].items():
                self._stored[key].append(new)

    def reported(self, events):
        """A turn may write a record several times, and the last is the one that it commits."""
        latest = {}
        for event in events:
            if isinstance(event, NodeEvent):
                member = f".{event.member:05}" if event.member >= 0 else ""
                latest[f"{event.graph}/{sort_key(event.partition)}/{event.node}{member}"] = event.record
            elif isinstance(event, RunEvent):
                latest[f"{event.record.graph}/{sort_key(event.record.partition)}"] = event.record
            elif isinstance(event, BackfillEvent):
                latest[event.record.id] = event.record
        for key, record in latest.items():
            stored = record in reversed(self._stored[key]) or self._was_overtaken(key, record)
            assert stored, f"{key} is reported as it was never stored: {record}"

    def _was_overtaken(self, key, record):
        """A task that is emptied or removed in the turn in which it ended is not reported again."""
        if not isinstance(record, NodeRecord):
            return False
        now = self._stored[key][-1] if self._stored[key] else None
        if record.last is None:
            return now is None
        past = self._records["history"].get(f"{key}/{record.last.serial:08}")
        return record.last == past or ("." in key and now is not None and record.last == now.last)

    def ended(self, attempt, outcome):
        self._delivered[attempt.executor.engine].append(attempt.job)

    def plans(self, process):
        self._taken[process.id] = self._delivered.pop(process.id, ())

    def acknowledged(self, process):
        for job in self._taken.pop(process.id):
            record = self._records.task(*job.task.rsplit("/", 1))
            if record and record.last and job.name.endswith(f".{record.last.serial}") and not process.lapsed:
                polls_again = any(job.name == other.name for other in process.turn.own.starts)
                assert record.last.state != "running" or polls_again, f"the outcome of {job.name} is dropped"

    def at_rest(self):
        assert dict(self._store.dump()) == self._records.raw, "the store is not the sum of its commits"
