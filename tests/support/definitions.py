"""Short ways to write a definition in a test, and to see what the loader makes of it."""

import pytest

from swale.errors import DefinitionError
from swale.loading import load_str


def node(name, *lines, command="true"):
    """The text of a shell node with those further lines."""
    return "\n".join(
        ["[[node]]", f'name = "{name}"', 'operator = "shell"', *lines, f"params.command = '{command}'\n"]
    )


def asset(name, *lines, command="true"):
    """The text of a shell node that produces the asset of its own name."""
    return node(name, f'produces = "{name}"', *lines, command=command)


def definition(*nodes, graph=""):
    """The text of the graph `g`, with those further lines and nodes."""
    return "\n".join(["[graph]", 'name = "g"', graph, *(nodes or [node("a")])])


def loaded(*nodes, graph=""):
    return load_str(definition(*nodes, graph=graph))


def faults_in(text):
    with pytest.raises(DefinitionError) as raised:
        load_str(text)
    return raised.value.faults


def messages(*nodes, graph=""):
    return [fault.message for fault in faults_in(definition(*nodes, graph=graph))]


def sole(*nodes, graph=""):
    """The message of the one fault that the definition has."""
    (message,) = messages(*nodes, graph=graph)
    return message
