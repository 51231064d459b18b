"""The arguments and flags that several commands take."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from swale.errors import SwaleError, UserError

if TYPE_CHECKING:
    from swale.client.client import Client

_LARGEST = 2**62
_COMPLETIONS = 200


def parsed_by(parse: Callable[[str], object]) -> Callable[[object], object]:
    """A parameter's type from a parser of ours, whose refusal then is a bad argument."""

    def convert(value: object) -> object:
        try:
            return parse(value) if isinstance(value, str) else value
        except UserError as error:
            raise click.BadParameter(str(error)) from None

    convert.__name__ = "text"
    return convert


def whole_number(text: str, least: int) -> int:
    """The number that the text spells."""
    if not re.fullmatch("[0-9]{1,19}", text) or not least <= int(text) <= _LARGEST:
        raise UserError(f"`{text}` is not a whole number from {least} to 2^62")
    return int(text)


def at_least(least: int) -> Callable[[object], object]:
    """The type of a count."""
    return parsed_by(lambda text: whole_number(text, least))


def _key(text: str) -> str:
    from swale.periods.keys import check_key_syntax

    return check_key_syntax(text)


def _location(text: str) -> str:
    from swale.store.opening import check_location

    check_location(text)
    return text


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise UserError(f"`{text}` is not `name=value`, such as `region=eu`")
    return name, value


KEY = parsed_by(_key)
LOCATION = parsed_by(_location)


def _connect(ctx: click.Context, _: click.Parameter, location: str | None) -> Client:
    from swale.client.client import Client

    ctx.meta[__name__] = location
    return ctx.with_resource(Client(location))


def _store(name: str, **more: Any) -> Callable[[Any], Any]:
    return click.option(
        "--store",
        name,
        type=LOCATION,
        envvar="SWALE_STORE",
        metavar="DIR|URL",
        help="Where state is kept.  [default: $SWALE_STORE, else ~/.swale/store]",
        shell_complete=click.Path(file_okay=False).shell_complete,
        **more,
    )


def to_type(*words: str) -> str:
    """A command for the user to type next, on the store that this one was given."""
    import shlex

    ctx = click.get_current_context()
    if ctx.get_parameter_source("client") is click.core.ParameterSource.COMMANDLINE:
        from swale.client.stores import shown_location

        words += ("--store", shown_location(ctx.meta[__name__]))
    return shlex.join(("swale", *words))


def completion(
    find: Callable[[Client, dict[str, Any]], Iterable[str]], *, files: bool = False
) -> Callable[[click.Context, click.Parameter, str], list[Any]]:
    """Shell completion from the store. `find` gets the parameters that have been typed so far."""

    def complete(ctx: click.Context, parameter: click.Parameter, begun: str) -> list[Any]:
        names: list[Any] = []
        with suppress(SwaleError):
            if client := ctx.params.get("client"):
                names = [name for name in find(client, ctx.params) if name.startswith(begun)]
        return names or (click.Path().shell_complete(ctx, parameter, begun) if files else [])

    return complete


def _graphs(client: Client, _: dict[str, Any]) -> Iterable[str]:
    return (graph.name for graph in client.graphs.list())


def _partitions(client: Client, typed: dict[str, Any]) -> Iterable[str]:
    return ["latest", *(run.partition for run in client.runs.list(typed["graph"], limit=_COMPLETIONS))]


def _nodes(client: Client, typed: dict[str, Any]) -> Iterable[str]:
    return client.graphs.definition(typed["graph"]).by_name


def graph_argument(*, required: bool = True) -> Callable[[Any], Any]:
    """The name of a graph on the store."""
    return click.argument("graph", required=required, shell_complete=completion(_graphs))


def target_argument(*, required: bool = True) -> Callable[[Any], Any]:
    """A definition file, or the name of a graph on the store."""
    metavar = "FILE|GRAPH" if required else "[FILE|GRAPH]"
    complete = completion(_graphs, files=True)
    return click.argument("target", metavar=metavar, required=required, shell_complete=complete)


def partition_argument(*, required: bool = True) -> Callable[[Any], Any]:
    """A partition's key, or `latest`."""
    return click.argument("partition", type=KEY, required=required, shell_complete=completion(_partitions))


def node_argument(*, required: bool = True) -> Callable[[Any], Any]:
    """The name of a node."""
    return click.argument("node", required=required, shell_complete=completion(_nodes))


FILE = click.Path(readable=False)
"""It completes file names, and leaves it to the loader to say what is wrong with one."""

location_option = _store("store")
client_option = _store("client", callback=_connect)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
always_json_option = click.option("--json", is_flag=True, expose_value=False, help="It is JSON in any case.")
param_option = click.option(
    "--param",
    "params",
    type=parsed_by(_assignment),
    multiple=True,
    callback=lambda _, __, pairs: dict(pairs),
    metavar="NAME=VALUE",
    help="Override one of the graph's params. Repeatable.",
)
select_option = click.option(
    "--select",
    multiple=True,
    metavar="NODE",
    help="Run only `node`, `node+` (and all below it) or `+node` (and all above it). Repeatable.",
)
member_option = click.option(
    "--member", type=at_least(0), metavar="N", help="One member of a mapped node, counted from 0."
)
attempt_option = click.option(
    "--attempt", type=at_least(1), metavar="N", help="One attempt, counted from 1 over retries and reruns."
)
