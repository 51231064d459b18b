"""Turning the causes that are due into letters."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from swale.engine.alerts import wording
from swale.engine.alerts.causes import Causes
from swale.engine.alerts.incidents import Judgement
from swale.engine.alerts.outbox import Outbox
from swale.engine.runs import Runs
from swale.engine.turn import Change
from swale.engine.world import Chore, World, log
from swale.store import keys
from swale.store.alerts import Cause, Completion, Deadline, Incident, Mark, News, Trouble
from swale.store.ledger import Damaged, decode
from swale.store.records import RunRecord, RunStatus
from swale.store.writing import encode

_PER_TURN = 100


class Alerts(Chore):
    """Uses up a graph's causes, moves its incident on and posts its letters in one conditional change.

    A foreground engine names its `graph`, and judges nothing else.
    """

    period = 10.0
    listens = False

    def __init__(self, world: World, runs: Runs, graph: str | None = None) -> None:
        super().__init__(world)
        self._graph = graph
        self.outbox = Outbox(world, graph)
        self.causes = Causes(world, self._noted)
        runs.on_settle.append(self.causes.settled)

    def run(self) -> None:
        by_graph: dict[str, dict[str, tuple[bytes, Cause]]] = {}
        for taken, (key, raw, cause) in enumerate(self._due(), 1):
            by_graph.setdefault(key.split("/")[2], {})[key] = raw, cause
            if taken == _PER_TURN:
                break
        self.busy = bool(by_graph)
        for graph, causes in by_graph.items():
            with self.world.tolerating_damage():
                self._judge(graph, causes)

    def _noted(self, change: Change) -> None:
        change.then.append(self._stay)

    def _stay(self) -> None:
        self.busy = True
        self.wake()

    def _due(self) -> Iterator[tuple[str, bytes, Cause]]:
        world = self.world
        for key, raw in world.ledger.rows(keys.causes(self._graph) if self._graph else keys.CAUSES, page=32):
            wait = keys.instant(key.split("/")[1]) - world.turn.now
            if wait > 1e-6:
                self.wake(wait)
                return
            with world.tolerating_damage():
                cause = decode(key, raw, Cause)
                if cause.engine == world.engine or not world.ledger.is_alive(cause.engine):
                    yield key, raw, cause

    def _judge(self, graph: str, causes: dict[str, tuple[bytes, Cause]]) -> None:
        world = self.world
        change = Change({key: raw for key, (raw, _) in causes.items()}, dict.fromkeys(causes))
        old = world.ledger.see(keys.incident(graph), Incident).expect(change)
        judgement = Judgement(graph, old, world.turn.now, partial(self._undone, graph))
        for _, cause in causes.values():
            match cause.what:
                case Trouble():
                    judgement.trouble(cause.what, cause.urls)
                case Completion():
                    judgement.completion(cause.what, cause.urls)
                case News():
                    judgement.messages.append((cause.what.message, cause.urls))
                case Deadline():
                    self._check(graph, cause.what, judgement, change)
        put_incident(change, graph, old, judgement.close())
        for message, urls in judgement.messages:
            signed = replace(message, body=f"{message.body}\nStore: {world.store.url}")
            self.outbox.post(change, graph, signed, urls)
        change.then.append(self.wake)
        self.contest(change)

    def _check(self, graph: str, deadline: Deadline, judgement: Judgement, change: Change) -> None:
        """Whom to tell is asked now: a graph that was unpublished meanwhile owes nothing."""
        world, partition = self.world, deadline.partition
        record = world.ledger.graph(graph).record
        if record is None or record.adopted is None:
            return
        try:
            definition = world.blueprints[record.adopted.definition].graph
        except Damaged as damage:
            log.error("%s/%s: its deadline cannot be checked: %s", graph, partition, damage)
            return
        if definition.deadline is None or not definition.notify:
            return
        # A run that completes meanwhile would not see this trouble, and so would not end it.
        path = keys.run_path(graph, partition)
        run = world.ledger.run(path).expect(change)
        if (settled := _completed(run)) is not None and settled <= deadline.occurrence + deadline.seconds:
            return
        until = Mark(run.requested if run else deadline.occurrence, partition) if settled is None else None
        trouble = Trouble("late", wording.late(graph, deadline, run), partition, until=until)
        judgement.trouble(trouble, definition.notify)

    def _undone(self, graph: str, partitions: Sequence[str]) -> list[str]:
        found = self.world.ledger.runs([keys.run_path(graph, partition) for partition in partitions])
        return [name for name, seen in zip(partitions, found, strict=True) if _completed(seen.record) is None]


def put_incident(change: Change, graph: str, old: Incident | None, new: Incident | None) -> None:
    """Replace a graph's incident, and the cause that has it looked at again."""
    if old is not None and old.due is not None:
        change.writes[keys.cause(old.due, graph, "!")] = None
    if new is not None and new.due is not None:
        change.writes[keys.cause(new.due, graph, "!")] = encode(Cause())
    change.writes[keys.incident(graph)] = None if new is None else encode(new)


def _completed(run: RunRecord | None) -> float | None:
    return run.settled if run and run.state is RunStatus.COMPLETE and not run.partial else None
