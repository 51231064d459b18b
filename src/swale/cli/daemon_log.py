"""The daemon's log on stderr: its runs and nodes, and what the engine and its libraries say."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from swale.cli.relay import Relay
from swale.cli.streams import err, to_json
from swale.cli.text import indented, paint
from swale.engine.events import BackfillEvent, Event, Listener, NodeEvent, Notice, RunEvent
from swale.engine.recording import instance_id
from swale.periods.durations import format_duration
from swale.periods.zones import utc_text
from swale.store.keys import task

_OFF = logging.CRITICAL + 1
_LEVELS = {"off": _OFF, "error": 40, "warn": 30, "warning": 30, "info": 20, "debug": 10, "trace": 1}
_NUMBERED = dict(zip("012345", ("off", "error", "warn", "info", "debug", "trace"), strict=True))
_STATE_LEVELS = {"failed": 40, "retrying": 30, "interrupted": 30, "running": 10, "polling": 10, "queued": 10}
_BACKLOG = 50_000
_PARTING_SECONDS = 5.0

_nodes, _runs, _backfills = (logging.getLogger(f"swale.{name}") for name in ("node", "run", "backfill"))
_second = lru_cache(maxsize=1)(utc_text)


class _Entry(NamedTuple):
    level: int
    logger: str
    message: str
    fields: dict[str, Any]


def set_levels(directives: str) -> None:
    """Apply a filter such as `debug` or `warn,swale=info,swale::node=off`."""
    levels, unread = {}, []
    for directive in filter(None, (part.strip() for part in directives.split(","))):
        target, equals, word = directive.rpartition("=")
        level = _LEVELS.get(_NUMBERED.get(word, word.lower()))
        if level is None and not equals:
            target, level = word, _LEVELS["trace"]
        if level is None:
            unread.append(directive)
        else:
            levels[target.replace("::", ".")] = level
    levels.setdefault("swale", levels.get("", logging.INFO))
    # A library's chatter can hold URLs and payloads that are not masked, so it must be asked for by name.
    logging.getLogger().setLevel(max(levels.pop("", logging.WARNING), logging.WARNING))
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    for directive in unread:
        logging.getLogger("swale").warning("SWALE_LOG: `%s` names no level, and is ignored", directive)


class DaemonLog(logging.Handler):
    """Events skip `logging`'s records, which would cost more than the rest of a node; its levels apply."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._format = _json_line if as_json else _text_line
        self._relay: Relay[tuple[float, Sequence[Event | _Entry]]] = Relay(self._show)
        self._dropped = self._reported = 0
        self._states: dict[str, str] = {}
        """Of the runs and backfills in hand, whose records also change in ways that are no news."""

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        """Take all of the process's logging, and give the listener for its daemon."""
        logging.getLogger().addHandler(self)
        logging.captureWarnings(True)
        with self._relay:
            try:
                yield self._put
            finally:
                logging.getLogger().removeHandler(self)
                self._relay.close(_PARTING_SECONDS)

    def emit(self, record: logging.LogRecord) -> None:
        self._put([_Entry(record.levelno, record.name, self.format(record), {})])

    def _put(self, events: Sequence[Event | _Entry]) -> None:
        if self._relay.backlog < _BACKLOG:
            self._relay.put((time.time(), events))
        else:
            self._dropped += len(events)

    def _show(self, batches: Sequence[tuple[float, Sequence[Event | _Entry]]]) -> None:
        entries = [(at, entry) for at, events in batches for entry in map(self._entry, events) if entry]
        if lost := self._dropped - self._reported:
            self._reported += lost
            message = f"{lost:,} events are missing from this log, because stderr was not read in time"
            entries.append((time.time(), _Entry(logging.WARNING, "swale", message, {})))
        err.write_bytes(b"".join([self._format(at, entry) for at, entry in entries]))

    def _entry(self, event: Event | _Entry) -> _Entry | None:
        if isinstance(event, NodeEvent):
            return _of_node(event)
        if isinstance(event, RunEvent):
            run = event.record
            fields = {"graph": run.graph, "partition": run.partition, "origin": run.origin}
            return self._news(_runs, f"{run.graph}/{run.partition}", run.state, run.owner, fields)
        if isinstance(event, BackfillEvent):
            plan = event.record
            fields = {"graph": plan.graph, "backfill": plan.id}
            return self._news(_backfills, f"backfill {plan.id}", plan.state, plan.owner, fields)
        if isinstance(event, Notice):
            return _Entry(logging.INFO, _runs.name, event.text, {}) if _runs.isEnabledFor(20) else None
        return event if isinstance(event, _Entry) else None

    def _news(
        self, logger: logging.Logger, name: str, state: str, owner: str | None, fields: dict[str, str]
    ) -> _Entry | None:
        before = self._states.pop(name, None)
        if owner is not None:
            self._states[name] = state
        level = _STATE_LEVELS.get(state, logging.INFO)
        if state == before or not logger.isEnabledFor(level):
            return None
        return _Entry(level, logger.name, f"{name}: {state}", {**fields, "state": state})


def _of_node(event: NodeEvent) -> _Entry | None:
    record, last = event.record, event.record.last
    state: str = record.state
    if state == "waiting":
        if record.superseded or last is None or last.state not in ("failed", "polling", "interrupted"):
            return None
        state = "retrying" if last.state == "failed" else last.state
    # A mapped node speaks for those of its members that went well.
    level = _STATE_LEVELS.get(state, logging.INFO if event.member < 0 else logging.DEBUG)
    if not _nodes.isEnabledFor(level):
        return None
    instance = instance_id(event.graph, event.partition, event.node, record.rerun)
    message = f"{event.graph}/{event.partition}: {task(event.node, event.member)}: {state} ({instance})"
    fields: dict[str, Any] = {
        "graph": event.graph,
        "partition": event.partition,
        "node": event.node,
        "state": state,
        "run_id": instance,
    }
    if event.member >= 0:
        fields["member"] = event.member
    if last is not None and state != "skipped":
        fields["attempt"] = last.number
        if last.ended is not None:
            fields["seconds"] = round(last.ended - last.started, 3)
            message += f" after {format_duration(last.ended - last.started)}"
    if state != "succeeded" and (detail := record.detail or (last and last.error)):
        fields["reason" if level < logging.WARNING else "error"] = detail
        message += f": {detail}"
    return _Entry(level, _nodes.name, message, fields)


def _level_name(level: int) -> str:
    return "ERROR" if level >= 40 else "WARN" if level >= 30 else "INFO" if level >= 20 else "DEBUG"


def _stamp(at: float) -> str:
    return f"{_second(int(at))[:-1]}.{int(at % 1 * 1000):03}Z"


def _text_line(at: float, entry: _Entry) -> bytes:
    level = _level_name(entry.level)
    source = "" if entry.logger.startswith("swale") else f"{entry.logger}: "
    head = f"{_stamp(at)} {paint(level, err.colour)}{' ' * (6 - len(level))}{source}"
    return f"{head}{indented(entry.message, 4)}\n".encode(errors="backslashreplace")


def _json_line(at: float, entry: _Entry) -> bytes:
    message = entry.message.encode(errors="backslashreplace").decode()
    head = {"time": _stamp(at), "level": _level_name(entry.level).lower(), "logger": entry.logger}
    return to_json({**head, "message": message, **entry.fields}) + b"\n"
