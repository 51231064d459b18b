"""The benchmarks' command line: run groups, print their figures, and save them."""

import argparse
import os
import platform
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import msgspec

import swale
from benchmarks import chart
from benchmarks.bench import Bench
from benchmarks.figures import HEADER, Figure, Skipped, row
from benchmarks.peers.environments import PEERS

DEFAULT = (
    "throughput",
    "startup",
    "execute",
    "scale",
    "workflows",
    "schedules",
    "idle",
    "backfills",
    "postgres",
    "bucket",
    "width",
    "web",
)
ON_REQUEST = ("soak", "year")
_HOME = Path(__file__).parent


def main(arguments: list[str]) -> int:
    """Exits with 1 if a group could not be measured. A missed target is a result like any other."""
    options = _parse(arguments)
    results: dict[str, list[Figure]] = {}
    failed = []
    # Not the system's temporary folder, which may be in memory, where a sync costs nothing.
    options.scratch.mkdir(parents=True, exist_ok=True)
    print(HEADER)
    for name in options.groups or DEFAULT:
        began, figures = time.monotonic(), results.setdefault(name, [])
        print(f"\n[{name}]", flush=True)
        with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=options.scratch) as folder:
            bench = Bench(
                Path(folder).absolute(),
                quick=options.quick,
                peers=options.peers,
                workflows=options.workflows,
                minutes=options.minutes,
            )
            try:
                for figure in import_module(f"benchmarks.{name}").measure(bench):
                    figures.append(figure)
                    print(row(figure), flush=True)
            except Skipped as reason:
                print(f"skipped: {reason}")
            except Exception:
                traceback.print_exc()
                failed.append(name)
        print(f"({time.monotonic() - began:.0f} s)", flush=True)

    everything = [figure for figures in results.values() for figure in figures]
    if missed := [figure for figure in everything if figure.missed]:
        print("\nTargets missed:", *map(row, missed), sep="\n")
    if options.quick:
        print("\nThese are --quick figures: they show that the benchmarks work, not how fast anything is.")
    _save(options, results, failed)
    if failed:
        print(f"Not measured: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _save(options: argparse.Namespace, results: dict[str, list[Figure]], failed: list[str]) -> None:
    document = {
        "swale": swale.__version__,
        "python": platform.python_version(),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "peers": {peer.name: peer.requirement for peer in PEERS.values() if peer.key in options.peers},
        "quick": options.quick,
        "failed": failed,
        "groups": results,
    }
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_bytes(msgspec.json.format(msgspec.json.encode(document)))
    print(f"\nSaved {options.json}")
    if drawing := chart.draw(results):
        options.json.with_suffix(".svg").write_text(drawing, encoding="utf-8")
        print(f"Saved {options.json.with_suffix('.svg')}")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        epilog=f"By default: {', '.join(DEFAULT)}. Only when named: {', '.join(ON_REQUEST)}.",
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP")
    add("--quick", action="store_true", help="small sizes and one round, to see that it works")
    add("--peers", default=",".join(PEERS), help="whom to compare with, or `none` (default: %(default)s)")
    add("--workflows", type=Path, metavar="DIR", help="TSV files of `task`, `seconds` and `parents`")
    add("--minutes", type=float, help="how long `soak` lasts (default: 20)")
    add("--scratch", type=Path, metavar="DIR", default=_HOME / ".cache", help="on the disk to measure")
    saved = _HOME / "results" / time.strftime("%Y%m%dT%H%M%S.json")
    add("--json", type=Path, metavar="FILE", default=saved, help="where to save; the chart goes beside it")
    options = parser.parse_intermixed_args(arguments)
    options.peers = [] if options.peers == "none" else options.peers.split(",")
    for kind, given, known in ("group", options.groups, DEFAULT + ON_REQUEST), ("peer", options.peers, PEERS):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"`{unknown[0]}` is not a {kind}: choose from {', '.join(known)}")
    return options


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
