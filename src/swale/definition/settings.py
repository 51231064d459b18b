"""The checks of the `[graph]` table."""

import re
from collections.abc import Iterable

from swale.definition.faults import Faults, dotted, quoted
from swale.definition.graph import Graph
from swale.definition.keys import NAME, GraphKeys
from swale.definition.names import is_name
from swale.definition.plain import plain_table
from swale.definition.templates import parse_template
from swale.errors import UserError
from swale.periods.partitions import Grid
from swale.periods.zones import zone

_LABEL = "[A-Za-z0-9_][A-Za-z0-9_-]*"
_VARIABLE = "[A-Za-z_][A-Za-z0-9_]*"


def check_settings(keys: GraphKeys, faults: Faults) -> Graph:
    """The graph as far as its `[graph]` table goes: without nodes, hash or file."""
    if not is_name(keys.name) and not faults.has_unread(("graph",), "name"):
        faults.add(("graph", "name"), f"graph name {quoted(keys.name)} is not `{NAME}`")
    timezone = _check_timezone(keys.timezone, faults)
    _check_schedule(keys.schedule, timezone, faults)
    start = _check_partitions(keys, timezone, faults)
    for index, url in enumerate(keys.notify):
        _check_notify(index, url, faults)
    for key, path in (("workdir", keys.workdir), ("python", keys.python)):
        if path is not None and (not path or "\0" in path):
            faults.add(("graph", key), f"{key}: {quoted(path)} is not a path")
    for index, name in enumerate(keys.secrets):
        if not re.fullmatch(_VARIABLE, name):
            # The entry is not shown, because the likely mistake is to write the secret itself.
            message = f"`secrets.{index}` must be the name of an environment variable, such as `API_TOKEN`"
            faults.add(("graph", "secrets", index), message)
    _check_labels("params", keys.params, faults)
    params, problems = plain_table(keys.params)
    for place, problem in problems:
        faults.add(("graph", "params", *place), f"{dotted(('params', *place))} {problem}")
    _check_labels("resources", keys.resources, faults)
    return Graph(
        name=keys.name,
        nodes=(),
        hash="",
        description=keys.description,
        partition=keys.partition,
        timezone=timezone,
        start=start,
        schedule=keys.schedule,
        catchup=keys.catchup.seconds if keys.catchup else None,
        catchup_policy=keys.catchup_policy,
        catchup_max=keys.catchup_max,
        overlap=keys.overlap,
        max_active_runs=keys.max_active_runs,
        notify=keys.notify,
        deadline=keys.deadline.seconds if keys.deadline else None,
        on_failure=keys.on_failure,
        workdir=keys.workdir,
        python=keys.python,
        secrets=keys.secrets,
        params=params,
        resources=keys.resources,
    )


def _check_timezone(name: str, faults: Faults) -> str:
    """The zone, or UTC in place of one at fault."""
    try:
        zone(name)
    except UserError as error:
        faults.add(("graph", "timezone"), f"timezone: {error}")
        faults.unread["graph", "timezone"] = name
        return "UTC"
    return name


def _check_schedule(schedule: str | None, timezone: str, faults: Faults) -> None:
    if schedule is None:
        return
    from swale.periods.cron import Cron

    try:
        Cron(schedule, timezone)
    except UserError as error:
        faults.add(("graph", "schedule"), f"schedule: {error}")


def _check_partitions(keys: GraphKeys, timezone: str, faults: Faults) -> str | None:
    """The key of the first partition, if one is given."""
    try:
        Grid(keys.partition, timezone, None)
    except UserError as error:
        faults.add(("graph", "partition"), f"partition: {error}")
        faults.unread["graph", "partition"] = keys.partition
    if keys.start is None or faults.has_unread(("graph",), "partition", "timezone"):
        return None
    try:
        return Grid(keys.partition, timezone, keys.start.text).start
    except UserError as error:
        faults.add(("graph", "start"), f"start: {error}")
        return None


def _check_notify(index: int, url: str, faults: Faults) -> None:
    path = ("graph", "notify", index)
    try:
        references = parse_template(url).references
    except UserError as error:
        faults.add(path, f"`notify.{index}` is not a template: {error}")
        return
    for reference in references:
        if reference.root != "env":
            faults.add(path, f"`notify.{index}` refers to `{reference.root}`, and may refer only to `env`")


def _check_labels(key: str, names: Iterable[str], faults: Faults) -> None:
    for name in names:
        if not re.fullmatch(_LABEL, name):
            message = f"{key}: the name {quoted(name)} may hold only letters, digits, `_` and inner `-`"
            faults.add(("graph", key, name), message)
