"""Whether the store can be read, and whether the daemon that is served can do its work."""

from collections.abc import Callable

from swale.client.client import Client
from swale.client.views import View
from swale.errors import NotFound, SwaleError


class Standing(View, frozen=True):
    """What a daemon says of itself. One that stands by for another writer is healthy."""

    healthy: bool = True
    standby: bool = False
    problem: str | None = None


DaemonStanding = Callable[[], Standing] | None
"""None where the server is no daemon's."""


def has_store(client: Client) -> bool:
    """Whether the store exists yet. It is opened if it does."""
    try:
        client.connection.open()
    except NotFound:
        return False
    return True


def standing(client: Client, daemon: DaemonStanding) -> Standing:
    """The daemon's standing, unless the store cannot be read. A store that is yet to be made is no fault."""
    own = Standing() if daemon is None else daemon()
    try:
        if own.healthy and has_store(client):
            client.engines()
    except SwaleError as error:
        return Standing(False, own.standby, str(error))
    return own
