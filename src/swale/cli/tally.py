"""The lines of `swale backfill`, as its engine commits."""

import time
from collections.abc import Sequence

from swale.cli.backfill_text import plan_line
from swale.cli.outcome import run_line
from swale.cli.report import Progress, Report
from swale.cli.text import indented
from swale.client.backfill_views import failure_text
from swale.client.backfills import Prepared
from swale.engine.events import BackfillEvent, Event, Notice, RunEvent
from swale.store.orders import BackfillRecord
from swale.store.records import RunRecord


class Tally(Report):
    """The id once it is stored, and then a line for each partition when its run has settled."""

    def __init__(self, prepared: Prepared, *, as_json: bool, progress: bool) -> None:
        super().__init__(as_json=as_json, progress=progress)
        self.record: BackfillRecord | None = None
        self._notes = prepared.notes
        self._running: dict[str, float] = {}

    def hear(self, events: Sequence[Event]) -> None:
        for event in events:
            if type(event) is RunEvent:
                self._run(event.record)
            elif type(event) is BackfillEvent:
                if self.record is None:
                    self._begin(event.record)
                self.record = event.record
            elif type(event) is Notice:
                self.note(event.text)

    def progress(self) -> Progress | None:
        if (record := self.record) is None:
            return None
        done = record.succeeded + record.failed
        return Progress(record.graph, done, max(record.selected, done), record.failed, "", self._running)

    def _begin(self, record: BackfillRecord) -> None:
        self.lines += [record.id, f"{plan_line(record.graph, record.plan)}, {record.selected:,} to run"]
        for text in self._notes:
            self.note(text)

    def _run(self, run: RunRecord) -> None:
        if run.owner is not None:
            self._running.setdefault(run.partition, time.time())
            return
        self._running.pop(run.partition, None)
        state = "interrupted" if run.settled is None else run.state
        self.lines.append("  " + run_line(run.graph, run.partition, state, self.stream.colour))
        if failure := failure_text(run):
            self.lines.append("    " + indented(failure, 6))
