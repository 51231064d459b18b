"""Counters and a timeline of what happened in a run."""

import msgspec

from swale.flow.status import Status


class Event(msgspec.Struct, frozen=True, gc=False):
    """A task reached a status at a Unix time."""

    at: float
    task: str
    status: Status


class Metrics(msgspec.Struct):
    """`counters` says how often each status was reached, and how many `retries` were granted."""

    counters: dict[str, int] = {}
    timeline: list[Event] = []

    def count(self, name: str) -> None:
        """Add one to a counter."""
        self.counters[name] = self.counters.get(name, 0) + 1

    def record(self, event: Event) -> None:
        """Count the event and put it on the timeline."""
        self.count(event.status.value)
        self.timeline.append(event)

    def history(self, task: str) -> list[Event]:
        """The events of one task, oldest first."""
        return [event for event in self.timeline if event.task == task]
