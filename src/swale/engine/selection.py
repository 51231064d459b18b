"""`--select`: which nodes of a graph were asked for."""

from collections.abc import Iterable, Mapping

from swale.errors import NotFound, Refused, did_you_mean
from swale.flow import TaskGraph
from swale.flow.status import SKIPPED, SUCCEEDED
from swale.flow.task import HANDLERS
from swale.store.records import NodeRecord


def check_selection(tasks: TaskGraph, patterns: Iterable[str]) -> tuple[str, ...]:
    """The patterns, one to an entry, each of which names a node."""
    split = sorted({word for pattern in patterns for word in pattern.replace(",", " ").split()})
    for pattern in split:
        name = _name(pattern)
        if name not in tasks:
            raise NotFound(
                f"--select: the graph does not have a node `{name}`{did_you_mean(name, tasks.tasks)}"
            )
    return tuple(split)


def selected(tasks: TaskGraph, patterns: Iterable[str]) -> set[str]:
    """`node` is that node, `node+` adds all below it, and `+node` all above it."""
    known = [pattern for pattern in patterns if _name(pattern) in tasks]
    return (
        {_name(pattern) for pattern in known}
        | tasks.descendants(*(_name(pattern) for pattern in known if pattern.endswith("+")))
        | tasks.ancestors(*(_name(pattern) for pattern in known if pattern.startswith("+")))
    )


def require_inputs(tasks: TaskGraph, patterns: Iterable[str], records: Mapping[str, NodeRecord]) -> None:
    """Refuse a selected node that needs the result of one that is not selected and has none."""
    chosen = selected(tasks, patterns)
    for name in sorted(chosen):
        if tasks[name].trigger_rule in HANDLERS:
            continue
        for upstream in tasks.upstreams(name):
            record = records.get(upstream)
            if upstream not in chosen and (record is None or record.state not in (SUCCEEDED, SKIPPED)):
                raise Refused(
                    f"node `{name}` needs `{upstream}`, which has no result and is not selected: "
                    f"pass --select +{name} to run what it needs too"
                )


def _name(pattern: str) -> str:
    return pattern.removeprefix("+").removesuffix("+")
