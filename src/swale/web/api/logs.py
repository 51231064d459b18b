"""The logs of attempts."""

import codecs
import re
from typing import Annotated

from litestar.params import QueryParameter
from litestar.response import Stream

from swale.client.connection import task_name
from swale.client.logs import LogSource
from swale.client.views import View
from swale.errors import NotFound
from swale.limits import MIB
from swale.web.api.routing import FAR, Member, Name, Serial, Swale, reads
from swale.web.api.runs import NODE

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_COLOUR_BEGUN = re.compile(rb"\x1b(\[[0-9;?]{0,32})?\Z")


class LogView(View, frozen=True):
    """Part of a log as text, without terminal colours. Read on from `next` until it has `ended`."""

    attempt: int
    text: str
    next: int
    ended: bool


def find_log(
    client: Swale, graph: str, partition: str, node: str, member: int | None, serial: int | None
) -> LogSource:
    """The log of the attempt with that serial, or of the last."""
    found = [
        source
        for source in client.logs.sources(graph, partition, node, member=member)
        if source.member == member and serial in (None, source.serial)
    ]
    if not found:
        which = "an attempt" if serial is None else f"an attempt {serial}"
        raise NotFound(f"`{task_name(node, member)}` does not have {which} on record")
    return max(found, key=lambda source: source.serial)


def read_text(client: Swale, source: LogSource, offset: int, size: int) -> LogView:
    """A character or a colour that the end of the part would cut is left for the next."""
    chunk = client.logs.read(source, offset, size)
    data = chunk.data
    ended = not source.live and not client.logs.read(source, chunk.next, 1).data
    whole = data if ended else _COLOUR_BEGUN.sub(b"", data)
    text, used = codecs.utf_8_decode(whole, "replace", ended)
    return LogView(source.serial, _COLOUR.sub("", text), chunk.next - (len(data) - used), ended)


@reads(NODE + "/log")
def get_log(
    client: Swale,
    graph: Name,
    partition: Name,
    node: Name,
    member: Member = None,
    attempt: Serial = None,
    offset: Annotated[
        int, QueryParameter(ge=-FAR, le=FAR, description="In bytes; negative from the end.")
    ] = 0,
    size: Annotated[int, QueryParameter(ge=64, le=MIB)] = 256 * 1024,
) -> LogView:
    """Part of an attempt's log. Secrets were masked before it was stored."""
    return read_text(client, find_log(client, graph, partition, node, member, attempt), offset, size)


@reads(NODE + "/log.txt", media_type="text/plain")
def download_log(
    client: Swale, graph: Name, partition: Name, node: Name, member: Member = None, attempt: Serial = None
) -> Stream:
    """An attempt's whole log so far, byte for byte."""
    source = find_log(client, graph, partition, node, member, attempt)
    return Stream((chunk.data for chunk in client.logs.chunks(source)), media_type="text/plain")


HANDLERS = [get_log, download_log]
