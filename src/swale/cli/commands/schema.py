"""`swale schema`."""

import click

from swale.cli.streams import print_json


@click.command()
@click.option("--json", is_flag=True, expose_value=False, help="It is JSON in any case.")
def schema() -> None:
    """Print the JSON Schema of a definition file, for editors."""
    from swale.definition.schema import json_schema
    from swale.operators.registry import OperatorSet

    print_json(json_schema(OperatorSet.builtin()))
