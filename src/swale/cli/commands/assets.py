"""`swale assets`."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import click

from swale.cli.options import KEY, client_option, json_option, target_argument
from swale.cli.streams import note, out, print_json
from swale.cli.text import first_line, paint, span, table
from swale.phrases import counted

if TYPE_CHECKING:
    from swale.client.assets import AssetView
    from swale.client.client import Client

_RANGES = 10


@click.command()
@target_argument(required=False)
@click.option("--from", "first", type=KEY, metavar="KEY", help="The first partition to show.")
@click.option("--to", "last", type=KEY, metavar="KEY", help="The last partition to show.")
@json_option
@client_option
def assets(client: Client, target: str | None, first: str | None, last: str | None, as_json: bool) -> None:
    """Show which partitions are built, stale, failed or missing.

    Given a file, it judges what is stale against that file as it is now.
    """
    found = client.assets.list(target, first=first, last=last)
    if as_json:
        print_json({"assets": found})
        return
    header = "GRAPH ASSET BUILT STALE FAILED MISSING PARTITIONS SKIPPED"
    out.lines(table(header, map(_row, found), colour=False, optional=["SKIPPED"]))
    out.lines(line for asset in found for line in _details(asset))
    if any(asset.earlier for asset in found):
        note("older partitions are left out: pass --from to see them")


def _row(asset: AssetView) -> list[object]:
    counts, partitions = asset.counts, asset.partitions
    shown = span(partitions[0].key, partitions[-1].key) if partitions else None
    numbers = counts["built"], counts["stale"], counts["failed"], counts["missing"]
    return [asset.graph, asset.name, *numbers, shown, counts["skipped"] or None]


def _details(asset: AssetView) -> Iterator[str]:
    """Neighbours that stand the same way for the same reason share a line. The newest matter most."""
    ranges = [
        (state, reason, [partition.key for partition in partitions])
        for (state, reason), partitions in groupby(asset.partitions, lambda each: (each.state, each.reason))
        if state in ("stale", "failed", "missing")
    ]
    if ranges:
        yield f"\n{asset.graph}.{asset.name}:"
    if len(ranges) > _RANGES:
        yield f"  {counted(len(ranges) - _RANGES, 'earlier range')}: pass --to or --json to see them"
    for state, reason, keys in ranges[-_RANGES:]:
        count = f" ({len(keys):,})" if len(keys) > 1 else ""
        because = f": {first_line(reason)}" if reason else ""
        yield f"  {paint(state, out.colour)} {span(keys[0], keys[-1])}{count}{because}"
