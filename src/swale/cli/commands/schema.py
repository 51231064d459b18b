"""`swale schema`."""

import click

from swale.cli.options import always_json_option
from swale.cli.streams import print_json


@click.command()
@always_json_option
def schema() -> None:
    """Print the JSON Schema of a definition file, for editors."""
    from swale.definition.schema import json_schema
    from swale.operators.registry import OperatorSet

    print_json(json_schema(OperatorSet.builtin()), verbatim=True)
