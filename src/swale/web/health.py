"""Whether the store can be read, and whether the daemon that is served can do its work."""

from collections.abc import Callable

from swale.client.client import Client
from swale.client.views import Health
from swale.errors import SwaleError

DaemonHealth = Callable[[], Health] | None
"""None where the server is no daemon's."""


def health(client: Client, daemon: DaemonHealth) -> Health:
    """The daemon's health, unless the store cannot be read. A store that is yet to be made is no fault."""
    own = Health() if daemon is None else daemon()
    try:
        if own.healthy and client.has_store():
            client.engines()
    except SwaleError as error:
        return Health(False, own.standby, str(error))
    return own
