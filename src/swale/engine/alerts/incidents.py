"""Which causes become messages, and when. It decides, and does nothing.

The first trouble of a kind is told at once, and the rest hourly with their count. A recovery starts that
afresh, so the last word is never that all is well when it is not. Recoveries are what is held to one an
hour, which bounds the messages of a graph that fails and recovers by turns.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from swale.engine.alerts import wording
from swale.periods.keys import sort_key
from swale.store.alerts import Completion, Incident, Kind, Mark, Message, Repeats, Trouble

HOUR = 3600.0
_NAMED = 10
_ENDED_BY_RECOVERY: tuple[Kind, ...] = ("failed", "late")


class Judgement:
    """One graph's incident, carried forward to `now`. `undone` picks the partitions that are not complete."""

    def __init__(
        self,
        graph: str,
        incident: Incident | None,
        now: float,
        undone: Callable[[Sequence[str]], Sequence[str]],
    ) -> None:
        self._graph = graph
        self._incident = incident or Incident()
        self._repeats = dict(self._incident.repeats)
        self._now = now
        self._undone = undone
        self.messages: list[tuple[Message, tuple[str, ...]]] = []
        """What to send, in order, each with its URLs."""

    def trouble(self, trouble: Trouble, urls: tuple[str, ...]) -> None:
        """Count it."""
        old = self._repeats.get(trouble.kind) or Repeats(trouble.message)
        subjects = tuple(dict.fromkeys([*old.subjects, trouble.subject]))
        if len(subjects) > _NAMED:
            subjects = ("…", *subjects[1 - _NAMED :])
        self._repeats[trouble.kind] = Repeats(trouble.message, old.sent, old.held + trouble.count, subjects)
        incident = self._incident = replace(self._incident, urls=urls, updated=self._now)
        if trouble.until is not None:
            others = [mark for mark in incident.open if mark.partition != trouble.until.partition]
            marks = sorted([*others, trouble.until], key=_order)[-_NAMED:]
            self._incident = replace(incident, open=tuple(marks), mended_by=None)

    def completion(self, completion: Completion, urls: tuple[str, ...]) -> None:
        """It is the recovery if its run is the newest that was in trouble or, outside a backfill, newer."""
        self._tell_repeats()
        run, incident = completion.run, self._incident
        if incident.open and (
            run.partition == incident.open[-1].partition
            or (not completion.backfill and _order(run) > _order(incident.open[-1]))
        ):
            self._incident = replace(incident, urls=urls, mended_by=run.partition, updated=self._now)
            self._tell_recovery()

    def close(self) -> Incident | None:
        """Tell what is due. Gives the incident, unless nothing is left of it that could matter."""
        self._tell_recovery()
        self._tell_repeats()
        incident = self._incident
        repeats = {kind: each for kind, each in self._repeats.items() if self._is_recent(each.sent)}
        recovered = incident.recovered if self._is_recent(incident.recovered) else None
        began = [time for time in (recovered, *(each.sent for each in repeats.values())) if time is not None]
        if not began and not incident.open:
            return None
        return replace(
            incident, repeats=repeats, recovered=recovered, due=min(began) + HOUR if began else None
        )

    def _tell_repeats(self) -> None:
        for kind, repeats in self._repeats.items():
            if repeats.held and not self._is_recent(repeats.sent):
                self.messages.append((wording.repeated(kind, repeats), self._incident.urls))
                self._repeats[kind] = Repeats(repeats.latest, self._now)

    def _tell_recovery(self) -> None:
        incident = self._incident
        if incident.mended_by is None or self._is_recent(incident.recovered):
            return
        ended = {kind: self._repeats.pop(kind) for kind in _ENDED_BY_RECOVERY if kind in self._repeats}
        held = {kind: repeats for kind, repeats in ended.items() if repeats.held}
        undone = self._undone([mark.partition for mark in incident.open])
        self.messages.append(
            (wording.recovered(self._graph, incident.mended_by, held, undone), incident.urls)
        )
        self._incident = replace(incident, open=(), mended_by=None, recovered=self._now)

    def _is_recent(self, time: float | None) -> bool:
        """A time that is far ahead was read from a clock that has been set back since."""
        return time is not None and abs(self._now - time) < HOUR - 1e-3


def _order(mark: Mark) -> tuple[float, str]:
    return mark.requested, sort_key(mark.partition)
