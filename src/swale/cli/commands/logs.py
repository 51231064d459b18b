"""`swale logs`."""

import codecs
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from swale.cli.options import (
    attempt_option,
    client_option,
    graph_argument,
    json_option,
    member_option,
    node_argument,
    partition_argument,
    to_type,
)
from swale.cli.streams import note, out, to_json
from swale.cli.text import visible_in_colour
from swale.errors import NotFound

if TYPE_CHECKING:
    from swale.client.client import Client
    from swale.client.logs import LogSource

_Decoder = codecs.getincrementaldecoder("utf-8")


@click.command()
@graph_argument()
@partition_argument(required=False)
@node_argument(required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the node or the run has ended.")
@member_option
@attempt_option
@json_option
@client_option
def logs(
    client: Client,
    graph: str,
    partition: str | None,
    node: str | None,
    follow: bool,
    member: int | None,
    attempt: int | None,
    as_json: bool,
) -> None:
    """Print what a run's nodes wrote.

    PARTITION is `latest` unless given. Where there are several attempts, each gets a heading.
    """
    if node is None and (member, attempt) != (None, None):
        raise click.UsageError("--member and --attempt need a NODE")
    if follow and as_json:
        raise click.UsageError("--json prints one document, and so cannot go with --follow")
    run = client.runs.summary(graph, partition or "latest")
    partition = run.partition
    if run.expired:
        raise NotFound(f"retention has removed the logs of {graph}/{partition}")
    sources = client.logs.sources(graph, partition, node, member=member)
    if attempt is not None:
        sources = [source for source in sources if source.serial == attempt]
        if not sources:
            raise NotFound(f"`{node}` does not have an attempt {attempt} on record")
        follow = follow and any(source.live for source in sources)
    if as_json:
        _print_document(client, graph, partition, sources)
        return
    pieces: Iterable[tuple[LogSource, bytes]]
    if follow:
        stream = client.logs.stream(graph, partition, node, member=member, follow=True)
        pieces = (piece for piece in stream if attempt in (None, piece[0].serial))
    else:
        pieces = ((source, chunk.data) for source in sources for chunk in client.logs.chunks(source))
    if not _print_text(pieces, headed=len(sources) > 1 or (follow and node is None), live=follow):
        why = to_type("why", graph, partition, *filter(None, [node]))
        note("nothing was logged" if sources or follow else f"there is no attempt yet: `{why}` says why")


def _print_text(pieces: Iterable[tuple[LogSource, bytes]], *, headed: bool, live: bool) -> bool:
    """True if there was anything. A character can be split between two pieces of the same log."""
    decoders: dict[str, codecs.IncrementalDecoder] = {}
    current, line_is_open = None, False
    try:
        for source, data in pieces:
            if source.name != current:
                if current is not None and not live:
                    _write(decoders.pop(current).decode(b"", final=True))
                if headed or current is not None:
                    out.line("\n" * line_is_open + _heading(source))
                current = source.name
                decoders.setdefault(current, _Decoder("replace"))
            _write(decoders[current].decode(data))
            line_is_open = not data.endswith(b"\n")
        _write("".join(decoder.decode(b"", final=True) for decoder in decoders.values()))
    finally:
        if out.colour:
            out.write("\x1b[0m")
    return current is not None


def _write(text: str) -> None:
    out.write(visible_in_colour(text) if out.is_terminal else text)


def _heading(source: LogSource) -> str:
    member = "" if source.member is None else f", member {source.member}"
    text = f"==> {source.node}{member}, attempt {source.serial}: {source.state} ({source.run_id}) <=="
    return f"\x1b[0;1m{text}\x1b[0m" if out.colour else text


def _print_document(client: Client, graph: str, partition: str, sources: list[LogSource]) -> None:
    """It is written an attempt at a time, because a run's logs together may not fit in memory."""
    opening, _, closing = to_json({"graph": graph, "partition": partition, "attempts": []}).partition(b"[")
    out.write_bytes(opening + b"[")
    for index, source in enumerate(sources):
        data = b"".join(chunk.data for chunk in client.logs.chunks(source))
        fields = asdict(source) | {"text": data.decode(errors="replace")}
        del fields["name"]
        out.write_bytes(b"," * bool(index) + to_json(fields))
    out.write_bytes(closing + b"\n")
