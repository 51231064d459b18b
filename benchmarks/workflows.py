"""The shapes of real workflows, from the TSV files in the folder that `--workflows` names.

A file has a header, and a line for each task: `task`, and its `parents` joined by commas.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Skipped, verify
from benchmarks.graphs import from_nodes


def measure(bench: Bench) -> Iterator[Figure]:
    if bench.workflows is None:
        raise Skipped("pass --workflows <folder of TSV files>")
    files = sorted(bench.workflows.glob("*.tsv"))
    if not files:
        raise FileNotFoundError(f"{bench.workflows} holds no .tsv file")
    for file in files:
        graph, marks = read(file), bench.path("marks")
        command = f'echo "+$SWALE_NODE" >>{marks.name}; echo "-$SWALE_NODE" >>{marks.name}'
        nodes = {
            name: {"operator": "shell", "params.command": command, "after": upstreams}
            for name, upstreams in graph.items()
        }
        seconds = from_nodes(bench, nodes).run(bench).seconds
        check_order(graph, marks.read_text().split())
        note = f"{len(graph):,} nodes, {sum(map(len, graph.values())):,} edges, {seconds:.2f} s in all"
        yield Figure(f"Workflow {file.stem}", len(graph) / seconds, "tasks/s", note=note)


def read(file: Path) -> dict[str, list[str]]:
    """Each task's parents."""
    with file.open(newline="", encoding="utf-8") as lines:
        rows = csv.DictReader(lines, delimiter="\t", restval="")
        return {row["task"]: row["parents"].replace(",", " ").split() for row in rows}


def check_order(graph: Mapping[str, Sequence[str]], marks: Sequence[str]) -> None:
    """That each ran once and after its parents, by its marks: `+name` at its start, `-name` at its end."""
    places = {mark: place for place, mark in enumerate(marks)}
    absent = [name for name in graph if f"+{name}" not in places or f"-{name}" not in places]
    verify("nodes that did not run", absent, [])
    verify("starts and ends", len(marks), 2 * len(graph))
    early = [name for name, up in graph.items() if any(places[f"-{p}"] > places[f"+{name}"] for p in up)]
    verify("nodes that started before a parent had ended", early, [])
