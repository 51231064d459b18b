import re
from pathlib import Path

import click
import pytest

from swale.cli.root import swale as root
from swale.client import assets, backfill_views, graphs, queues, schedules, views
from swale.periods.eligibility import Summary
from swale.store.orders import BackfillOptions

PAGE = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
FLAG = r"(?<![\w#-])--[a-z][a-z-]*"
CONTEXT = click.Context(root)


def commands(name):
    """The command, or those of a group, by what is typed for them."""
    command = root.get_command(CONTEXT, name)
    nested = getattr(command, "commands", {"": command})
    return {f"swale {name} {word}".strip(): each for word, each in nested.items()}


def flags(name):
    options = (each for command in commands(name).values() for each in command.params)
    return {flag for option in options for flag in option.opts if flag.startswith("--")}


@pytest.mark.parametrize("name", root.list_commands(CONTEXT))
def test_each_command_has_a_section_that_names_its_forms_and_flags(name):
    section = PAGE.split(f"\n## `swale {name}`\n")[1].split("\n## ")[0]
    assert [typed for typed in commands(name) if f"`{typed}" not in section] == []
    assert set(re.findall(FLAG, section)) == flags(name) - {"--store"}


@pytest.mark.parametrize(
    ("row", "kinds"),
    {
        "graph": [graphs.GraphView],
        "run": [views.RunView],
        "node": [views.NodeView, views.ReasonView, views.MembersView],
        "attempt": [views.AttemptView],
        "engine": [views.EngineView],
        "miss": [schedules.MissView],
        "schedule": [schedules.ScheduleView],
        "asset": [assets.AssetView, assets.AssetPartition],
        "queue": [queues.QueueView],
        "dead job": [queues.DeadJobView],
        "report": [
            backfill_views.BackfillReport,
            BackfillOptions,
            Summary,
            backfill_views.PageView,
            backfill_views.PartitionView,
        ],
        "partition attempt": [backfill_views.PartitionAttempt],
        "backfill": [backfill_views.BackfillView, backfill_views.PlanView],
    }.items(),
)
def test_each_object_is_listed_with_exactly_its_keys(row, kinds):
    listed = re.findall(r"`(\w+)`", PAGE.split(f"\n| {row} | ")[1].partition("\n")[0])
    assert set(listed) == {key for kind in kinds for key in kind.__struct_fields__}
