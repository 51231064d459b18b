"""`swale schedule` and its subcommands."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from swale.cli.commands.requests import follow_option, see_through, wait_option
from swale.cli.commands.status import miss_line
from swale.cli.options import (
    at_least,
    client_option,
    completion,
    graph_argument,
    json_option,
    param_option,
    parsed_by,
    whole_number,
)
from swale.cli.outcome import note_no_daemon
from swale.cli.streams import note, out, print_json, to_json
from swale.cli.text import indented, table, utc
from swale.periods.durations import format_duration, parse_duration

if TYPE_CHECKING:
    from swale.client.client import Client
    from swale.client.schedules import ScheduleView

_NONE = "none"
_ids = completion(lambda client, _: (each.id for each in client.schedules.list(per_page=sys.maxsize).items))
_id_argument = click.argument("name", metavar="ID", shell_complete=_ids)
_SETTINGS = [
    click.option("--timezone", metavar="ZONE", help="The zone of its clock.  [default: the graph's]"),
    param_option,
    click.option("--priority", type=int, metavar="N", help="Runs with a higher one go first."),
    click.option(
        "--catchup",
        "catchup_window",
        type=parsed_by(lambda text: text if text == _NONE else parse_duration(text)),
        metavar="DURATION|none",
        help="How far back it catches up. Alone, it means the policy `all`.",
    ),
    click.option(
        "--catchup-policy",
        type=click.Choice(["latest", "all", "skip"]),
        help="Which of the firings that it has missed are run.",
    ),
    click.option(
        "--catchup-max",
        type=parsed_by(lambda text: text if text == _NONE else whole_number(text, 1)),
        metavar="N|none",
        help="At most so many are caught up.",
    ),
    click.option(
        "--overlap",
        type=click.Choice(["allow", "skip", "queue", "cancel_previous"]),
        help="What a firing does while an earlier run has not settled.",
    ),
]


def _settings_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SETTINGS):
        command = option(command)
    return command


def _settings(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that were given, as the client takes them."""
    given = {name: value for name, value in flags.items() if value not in (None, {})}
    return given | {name: None for name in ("catchup_window", "catchup_max") if given.get(name) == _NONE}


@click.group()
def schedule() -> None:
    """Create, inspect, pause and trigger schedules.

    The schedule in a graph's file has the graph's name for its ID.
    """


@schedule.command()
@graph_argument()
@click.argument("cron")
@_settings_options
@json_option
@client_option
def create(client: Client, graph: str, cron: str, as_json: bool, **flags: Any) -> None:
    """Add a schedule to a published graph."""
    _report(client.schedules.create(graph, cron, **_settings(flags)), "created", as_json)
    note_no_daemon(client, "the schedule")


@schedule.command("list")
@graph_argument(required=False)
@json_option
@client_option
def list_(client: Client, graph: str | None, as_json: bool) -> None:
    """List the schedules, or one graph's, newest first."""
    found = client.schedules.list(per_page=sys.maxsize, graph=graph).items
    if as_json:
        print_json({"schedules": found})
        return
    out.lines(table("ID GRAPH STATE CRON TIMEZONE NEXT LAST", map(_row, found), colour=out.colour))


def _row(each: ScheduleView) -> list[object]:
    coming = utc(each.next_trigger_at) if each.state == "active" else None
    return [each.id, each.graph, each.state, each.cron, each.timezone, coming, utc(each.last_triggered_at)]


@schedule.command()
@_id_argument
@click.option("--count", type=click.IntRange(0, 10_000), default=5, metavar="N", help="Firings to preview.")
@click.option("--limit", type=at_least(0), default=20, metavar="N", help="Ranges of misses to list.")
@json_option
@client_option
def show(client: Client, name: str, count: int, limit: int, as_json: bool) -> None:
    """Show a schedule, its coming firings and its misses."""
    from swale.client.masking import masked_params

    found = client.schedules.get(name)
    upcoming = client.schedules.upcoming(name, count)
    misses = client.schedules.misses(found.graph, schedule=name, limit=limit)
    if as_json:
        print_json(asdict(found) | {"upcoming": upcoming, "misses": misses})
        return
    window, most = found.catchup_window, found.catchup_max
    limits = [window and f"within {format_duration(window)}", most and f"at most {most:,}"]
    facts = {
        "graph": found.graph,
        "cron": f"{found.cron} ({found.timezone})",
        "source": "the graph's file" if found.source == "definition" else "swale schedule create",
        "catch-up": ", ".join(str(part) for part in (found.catchup_policy, *limits) if part),
        "overlap": found.overlap,
        "priority": found.priority,
        "params": found.params and to_json(masked_params(found.params)).decode(),
        "last fired": utc(found.last_triggered_at),
        "error": found.last_error,
    }
    lines = [f"schedule {name}: {found.state}"]
    lines += (f"  {label + ':':12}{indented(str(value), 14)}" for label, value in facts.items() if value)
    if upcoming:
        rows = [(utc(firing.at), firing.partition) for firing in upcoming]
        title = "FIRES" if found.state == "active" else "WOULD_FIRE"
        lines += ["", *table(f"{title} PARTITION", rows, colour=False)]
    out.lines([*lines, *[""] * bool(misses), *map(miss_line, misses)])


@schedule.command()
@_id_argument
@click.option("--cron", metavar="CRON", help="A new cron expression.")
@_settings_options
@click.option("--no-params", is_flag=True, help="Override no params any more.")
@json_option
@client_option
def update(client: Client, name: str, no_params: bool, as_json: bool, **flags: Any) -> None:
    """Change a schedule.

    What is not given stays as it is. The params that are given replace all those that it had.
    """
    settings: dict[str, Any] = ({"params": {}} if no_params else {}) | _settings(flags)
    if not settings:
        raise click.UsageError("say what to change, such as --cron or --timezone")
    updated = client.schedules.update(name, **settings)
    _report(updated, "updated", as_json)
    if updated.source == "definition":
        note("it is declared in its graph's file, whose settings return when a change to that is published")


@schedule.command()
@_id_argument
@json_option
@client_option
def pause(client: Client, name: str, as_json: bool) -> None:
    """Fire no more until it is resumed."""
    _report(client.schedules.pause(name), "paused", as_json)


@schedule.command()
@_id_argument
@json_option
@client_option
def resume(client: Client, name: str, as_json: bool) -> None:
    """Fire again from now on.

    What it passed meanwhile is stored as missed, and can be backfilled.
    """
    _report(client.schedules.resume(name), "resumed", as_json)


@schedule.command()
@_id_argument
@wait_option
@follow_option
@client_option
def trigger(client: Client, name: str, wait: bool, follow: bool) -> int:
    """Run its latest past occurrence now."""
    return see_through(client, lambda: client.schedules.trigger(name), wait, follow)


@schedule.command()
@_id_argument
@client_option
def delete(client: Client, name: str) -> None:
    """Delete a schedule that no file declares."""
    client.schedules.delete(name)
    out.line(f"schedule {name}: deleted")


def _report(changed: ScheduleView, verb: str, as_json: bool) -> None:
    if as_json:
        print_json(changed)
    else:
        coming = f", fires next at {utc(changed.next_trigger_at)}" if changed.state == "active" else ""
        out.line(f"schedule {changed.id}: {verb}{coming}")
