"""Stores as wholes."""

import os
from typing import TYPE_CHECKING

from swale.store.opening import locate

if TYPE_CHECKING:
    from swale.store.copying import Copied


def copy(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> Copied:
    """Copy a store, as it is at one moment, into a new or empty one of any kind. Engines may go on."""
    from swale.store.copying import copy_store

    return copy_store(source, target)


def shown_location(location: str) -> str:
    """A store's location as it was typed, less any password."""
    kind, address = locate(location)
    if kind != "postgres":
        return location
    from swale.store.postgres.address import Address

    return str(Address(address))
