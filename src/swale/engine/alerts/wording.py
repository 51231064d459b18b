"""What each alert says: what happened, and the command to type next."""

import re
import textwrap
from collections.abc import Sequence

from msgspec.structs import replace

from swale.periods.durations import format_duration
from swale.periods.zones import utc_text
from swale.phrases import command_on, counted
from swale.store.alerts import Deadline, Kind, Message, Repeats
from swale.store.orders import BackfillRecord, MissRecord, ScheduleRecord
from swale.store.records import RunRecord

_ERROR_CHARACTERS = 600
# Chat services find mentions even in plain text: `@here`, `<@123>`, `<!channel>`, `<at>name</at>`.
_MENTION = re.compile(r"(?i)(?<![a-z0-9])@(?=\S)|@(?=everyone|here|channel|all\b)|<(?=[!#@]|/?at>)")
_COUNTED: dict[Kind, str] = {"failed": "failed run", "late": "missed deadline", "missed": "missed occurrence"}
_WHY_MISSED = {
    "outside_window": "older than the `catchup` window",
    "superseded": "a later occurrence was due too",
    "catchup_max": "more were due than `catchup_max`",
    "catchup_skip": "late, under the catch-up policy `skip`",
    "overlap": "another run of the schedule was in the way",
}


def failed(run: RunRecord, now: float) -> Message:
    """A run has failed."""
    node, error = run.failure or ("", "")
    where, file = f"{run.graph} {run.partition}", run.version.place.file
    again = f"swale rerun {where}"
    if not run.for_daemon and file is not None:
        again = command_on("run", file, run.graph, run.partition)
    lines = [
        f"Node `{node}` failed at {utc_text(now)}:",
        _quoted(error),
        f"Read its log: swale logs {where} {node}",
        f"Run it again: {again}",
    ]
    return Message(f"{run.graph}/{run.partition} failed", "\n".join(lines), "failure")


def late(graph: str, deadline: Deadline, run: RunRecord | None) -> Message:
    """A partition was not complete by its deadline."""
    where, due = f"{graph} {deadline.partition}", deadline.occurrence + deadline.seconds
    if run is None:
        rest = ["No run has started.", f"Start it: swale start {where}"]
    elif run.settled is None:
        rest = [f"Its run is still {run.state}.", f"See what it waits for: swale why {where}"]
    elif run.failure is not None:
        node, error = run.failure
        rest = [f"Node `{node}` failed:", _quoted(error), f"Run it again: swale rerun {where}"]
    else:
        state = "complete in part" if run.partial else run.state
        rest = [f"Its run has been {state} since {utc_text(run.settled)}.", f"See it: swale status {where}"]
    first = f"It was due at {utc_text(due)}, {format_duration(deadline.seconds)} after its firing time."
    return Message(f"{graph}/{deadline.partition} missed its deadline", "\n".join([first, *rest]), "warning")


def span(miss: MissRecord) -> str:
    """The partitions of a miss."""
    first, last = miss.first_partition, miss.last_partition
    return first if first == last else f"{first} to {last}"


def missed(miss: MissRecord, *, partitioned: bool) -> Message:
    """Occurrences made no run."""
    graph = miss.graph
    lines = [f"Schedule `{miss.schedule}` started no run for {span(miss)}: {_WHY_MISSED[miss.reason]}."]
    if partitioned:
        ends = f"--start-date {miss.first_partition} --end-date {miss.last_partition}"
        lines.append(f"Make up for it: swale backfill {graph} {ends}")
    else:
        lines.append(f"Run the graph now: swale schedule trigger {miss.schedule}")
    return Message(f"{graph} missed {counted(miss.count, 'occurrence')}", "\n".join(lines), "warning")


def disabled(schedule: ScheduleRecord, now: float) -> Message:
    """A schedule has switched itself off."""
    lines = [
        f"Schedule `{schedule.id}` has fired nothing since {utc_text(now)}:",
        _quoted(schedule.last_error or ""),
        f"Once that is mended: swale schedule resume {schedule.id}",
    ]
    return Message(f"{schedule.graph}: a schedule is disabled", "\n".join(lines), "failure")


def backfill_ended(backfill: BackfillRecord, failure: RunRecord | None) -> Message:
    """A backfill has run to its end, or was cancelled. `failure` is one of its runs that failed."""
    lines = [
        f"Backfill {backfill.id} set out to run {counted(backfill.selected, 'partition')}: "
        f"{backfill.succeeded} succeeded, {backfill.failed} failed."
    ]
    if backfill.error is not None:
        lines.append(_quoted(backfill.error))
    if failure is not None and failure.failure is not None:
        node, error = failure.failure
        lines += [f"In {failure.partition}, node `{node}` failed:", _quoted(error)]
    lines.append(f"See it: swale backfills {backfill.id}")
    body = "\n".join(lines)
    if backfill.state == "complete":
        return Message(f"{backfill.graph}: backfill complete", body, "success")
    body += f"\nGo on with it: swale backfill --continue {backfill.id}"
    title = f"{backfill.graph}: backfill {backfill.state}"
    return Message(title, body, "failure" if backfill.state == "failed" else "info")


def repeated(kind: Kind, repeats: Repeats) -> Message:
    """The latest of what was held back, with the count of it all."""
    latest = repeats.latest
    if repeats.sent is None and len(repeats.subjects) == 1:
        return latest
    return replace(latest, body=f"{_tally(kind, repeats)} The latest:\n{latest.body}")


def recovered(graph: str, partition: str, held: dict[Kind, Repeats], undone: Sequence[str]) -> Message:
    """The trouble is over. `undone` are partitions that had a part in it and are still not complete."""
    lines = [f"{graph}/{partition} is complete."]
    for kind, repeats in held.items():
        lines.append(_tally(kind, repeats))
    if undone:
        lines.append(f"Still not complete: {', '.join(undone)}.")
    lines.append(f"See the runs: swale status {graph}")
    return Message(f"{graph} has recovered", "\n".join(lines), "success")


def trial(graph: str) -> Message:
    """What `swale notify --test` sends."""
    return Message(f"{graph}: test alert", f"Alerts about graph `{graph}` will arrive here.", "info")


def _tally(kind: Kind, repeats: Repeats) -> str:
    since = "" if repeats.sent is None else f" since the alert of {utc_text(repeats.sent)}"
    return f"{counted(repeats.held, _COUNTED[kind])}{since}: {', '.join(repeats.subjects)}."


def _quoted(error: str) -> str:
    """A program's words, set off from ours. A zero-width space keeps a mention from being one."""
    return textwrap.indent(_MENTION.sub("\\g<0>\u200b", error[:_ERROR_CHARACTERS].strip()), "  ")
