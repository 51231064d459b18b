"""What the references of a job's templates and conditions stand for."""

from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from swale.flow.references import Scope, Unresolved
from swale.limits import overlong_input
from swale.operators.job import Job


def scope_of(job: Job, environ: Mapping[str, str], decode: Callable[[bytes], Any] | None = None) -> Scope:
    """The job's scope. Each part is worked out, and each input decoded, when it is first read."""
    run = job.run

    def root(name: str) -> Any:
        match name:
            case "partition":
                return run.partition
            case "env":
                return environ
            case "params":
                return run.params
            case "run":
                parts = ["id", "attempt", "summary"] + ["scheduled_for"] * bool(
                    run.scheduled_for or run.interval
                )
                return _Lazy(parts, lambda part: _run(job, part))
            case "upstream":
                return _Lazy(job.inputs, lambda key: _input(job, key, decode or msgspec.json.decode))
            case "skipped":
                return {key for key, (state, _) in job.upstreams.items() if state == "skipped"}
            case "item" if job.item is not None:
                return msgspec.json.decode(job.item)
            case "interval" if run.interval is not None:
                start, end = run.interval.start, run.interval.end
                bounds = {"start": start.isoformat(), "end": end.isoformat()}
                return bounds | {"start_utc": _utc(start), "end_utc": _utc(end), "date": str(start.date())}
        raise KeyError(name)

    roots = ["partition", "env", "params", "run", "upstream", "skipped"]
    roots += ["item"] * (job.item is not None) + ["interval"] * (run.interval is not None)
    return _Lazy(roots, root)


class _Lazy(Mapping[str, Any]):
    __slots__ = ("_keys", "_make", "_values")

    def __init__(self, keys: Collection[str], make: Callable[[str], Any]) -> None:
        self._keys = keys
        self._make = make
        self._values: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            self._values[key] = self._make(key)
        return self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def _run(job: Job, part: str) -> Any:
    match part:
        case "id":
            return job.run_id
        case "attempt":
            return job.attempt
        case "summary":
            return _summary(job)
        case "scheduled_for" if job.run.scheduled_for is not None:
            return _utc(job.run.scheduled_for)
        case "scheduled_for" if job.run.interval is not None:
            return _utc(job.run.interval.end)
    raise KeyError(part)


def _summary(job: Job) -> dict[str, Any]:
    upstreams = {name: {"status": "succeeded"} for name in job.inputs}
    for name, (state, error) in job.upstreams.items():
        upstreams[name] = {"status": state} if error is None else {"status": state, "error": error}
    return {
        "graph": job.run.graph,
        "node": job.node.name,
        "partition": job.run.partition,
        "upstreams": {name: entry for name, entry in upstreams.items() if "." not in name},
    }


def _input(job: Job, key: str, decode: Callable[[bytes], Any]) -> Any:
    if key in job.overlong:
        raise Unresolved(overlong_input(key))
    return decode(job.inputs[key])


def _utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
