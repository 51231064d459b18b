"""`swale init`."""

import re
import shlex
from pathlib import Path

import click

from swale.cli.streams import out
from swale.cli.text import visible
from swale.errors import Refused

_TOML = """\
[graph]
name = "NAME"
params = { greeting = "hello" }  # swale run pipeline.toml --param greeting=hi --rerun stale
# partition = "daily"            # one run for each day: swale run pipeline.toml --partition 20260915
# schedule = "0 2 * * *"         # after swale publish, a daemon runs it at 02:00

# What a command prints on stdout as JSON is its output. What it prints on stderr is its log.
[[node]]
name = "extract"
produces = "orders"
operator = "shell"
[node.params]
strict = true  # bash -euo pipefail: any step that fails, fails the node
command = '''
echo "reading the orders" >&2
echo '{"rows": 3}'
'''

# A node waits for the assets that it consumes, and can refer to their outputs.
[[node]]
name = "report"
produces = "report"
consumes = ["orders"]
operator = "shell"
[node.params]
strict = true
command = '''
echo "{{ params.greeting }}: {{ upstream.extract.rows }} orders"
'''
"""

_PYTHON = '''\
import swale

# With partition="daily" there is one run for each day, and with schedule="0 2 * * *" a daemon starts it.
dag = swale.Dag("NAME", params={"greeting": "hello"})


@dag.asset(retries=2)
def extract() -> dict[str, int]:
    """What a function returns is its output. What it prints is its log."""
    print("reading the orders")
    return {"rows": 3}


@dag.asset
def report(ctx: swale.Context, extract: dict[str, int]) -> str:
    """A parameter that is named after a node waits for that node, and is given its output."""
    return f"{ctx.params['greeting']}: {extract['rows']} orders"
'''


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--python", is_flag=True, help="Write pipeline.py in place of pipeline.toml.")
def init(directory: Path, python: bool) -> None:
    """Write a small graph to begin with.

    It is named after DIRECTORY, which is created if need be. No file is ever overwritten.
    """
    name = "_".join(re.findall("[a-z0-9]+", directory.resolve().name.lower()))[:40] or "pipeline"
    file = directory / ("pipeline.py" if python else "pipeline.toml")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("x", encoding="utf-8") as opened:
            opened.write((_PYTHON if python else _TOML).replace("NAME", name))
    except FileExistsError:
        raise Refused(f"{file} exists, and is left as it is: name another directory") from None
    steps = [f"run {shlex.quote(str(file))}", f"status {name} latest", f"output {name} latest report"]
    out.lines(map(visible, [f"wrote {file}. Next:", *(f"  swale {step}" for step in steps)]))
