"""`swale validate`."""

from typing import Any

import click

from swale.cli.options import FILE, json_option
from swale.cli.streams import complain, note, out, print_json
from swale.errors import DefinitionError


@click.command()
@click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)
@json_option
def validate(files: tuple[str, ...], as_json: bool) -> int:
    """Check definitions, and report every fault at once.

    A FILE is TOML, or Python with a `Dag` in it (`pipeline.py`, or `pipeline.py:name`).
    """
    from swale.definition.notes import notes
    from swale.loading import load_path

    verdicts = []
    for file in files:
        verdict: dict[str, Any] = {"file": file, "valid": False, "graph": None, "nodes": None, "edges": None}
        verdicts.append(verdict)
        try:
            graph = load_path(file)
        except DefinitionError as error:
            verdict.update(faults=[fault._asdict() for fault in error.faults], notes=[])
            if not as_json:
                complain(*map(str, error.faults))
            continue
        verdict.update(valid=True, graph=graph.name, nodes=len(graph.nodes), edges=graph.edges)
        verdict.update(faults=[], notes=notes(graph))
        if not as_json:
            out.line(f"{graph.name}: {len(graph.nodes)} nodes, {graph.edges} edges")
            note(*(f"{file}: {text}" for text in verdict["notes"]))
    valid = all(verdict["valid"] for verdict in verdicts)
    if as_json:
        print_json({"valid": valid, "files": verdicts})
    return 0 if valid else 1
