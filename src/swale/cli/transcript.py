"""The lines of `swale run`, as its engine commits."""

from collections.abc import Sequence

from swale.cli.outcome import node_line
from swale.cli.report import Progress, Report
from swale.engine.events import Event, NodeEvent, Notice, RunTakenUp, Stopping
from swale.engine.recording import instance_id
from swale.flow.status import FAILED, RUNNING, SKIPPED, WAITING
from swale.store.keys import task


class Transcript(Report):
    """A line for each node when it has ended."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__(as_json=as_json)
        self.told: dict[str, str] = {}
        """The line of each node whose record stands."""
        self._run: RunTakenUp | None = None
        self._failed: set[str] = set()
        self._running: dict[str, float] = {}
        self._held: set[str] = set()
        self._members = 0

    def hear(self, events: Sequence[Event]) -> None:
        for event in events:
            if type(event) is NodeEvent:
                if event.member < 0:
                    self._node(event)
                if self.stream.is_terminal:
                    self._track(event)
            elif type(event) is RunTakenUp:
                self._taken_up(event)
            elif type(event) is Notice:
                self.note(event.text)
            elif type(event) is Stopping:
                self.aside("interrupted, stopping the workers")

    def progress(self) -> Progress | None:
        if (run := self._run) is None:
            return None
        counts = {"to try again": len(self._held), "members done": self._members}
        remark = "  ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        title = f"{run.graph}/{run.partition}"
        return Progress(title, len(self.told), run.nodes, len(self._failed), remark, self._running)

    def _taken_up(self, run: RunTakenUp) -> None:
        self._run = run
        news = "run exists, resuming" if run.roots is None else f"started, {run.roots} root node(s) submitted"
        self.lines.append(f"{run.graph}/{run.partition}: {news}")
        if run.following is not None:
            self.note(f"following {run.following}, which has the run")

    def _node(self, event: NodeEvent) -> None:
        record, name = event.record, event.node
        state = record.state
        if state is RUNNING or state is WAITING:
            self.told.pop(name, None)
            return
        instance = instance_id(event.graph, event.partition, name, record.rerun)
        detail = record.detail if state is FAILED or state is SKIPPED else None
        line = node_line(name, state, instance, detail, self.stream.colour)
        if self.told.get(name) != line:
            self.told[name] = line
            self.lines.append(line)

    def _track(self, event: NodeEvent) -> None:
        record, name = event.record, task(event.node, event.member)
        self._held.discard(name)
        self._failed.discard(name)
        if record.state is RUNNING and record.last is not None:
            self._running[name] = record.last.started
            return
        self._running.pop(name, None)
        if record.state is WAITING:
            if record.not_before:
                self._held.add(name)
        elif event.member >= 0:
            self._members += 1
        elif record.state is FAILED:
            self._failed.add(name)
