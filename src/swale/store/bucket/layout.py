"""The object that marks a prefix as a store."""

import os

import msgspec

from swale.errors import StoreError
from swale.store.bucket.objects import Objects, no_conditional_writes
from swale.store.interface import FORMAT, check_format
from swale.store.refusals import describe_entries, foreign, no_store

_MARK = "swale-store.json"
_PROBE = "swale-probe-"


class _Mark(msgspec.Struct, frozen=True):
    format: int
    id: str = ""


def establish(objects: Objects, create: bool) -> str:
    """The id of the store under the prefix, which is created if that is asked and needed."""
    found = objects.get(_MARK)
    if found is None:
        _create(objects, create)
        found = objects.get(_MARK)
    if found is None:
        raise StoreError(f"cannot use the store {objects.url}: `{_MARK}` was written, and cannot be read")
    try:
        mark = msgspec.json.decode(found.data, type=_Mark)
    except msgspec.DecodeError:
        raise foreign(objects.url, f"a `{_MARK}` that swale did not write") from None
    check_format(mark.format, objects.url)
    return mark.id


def require_conditional_writes(objects: Objects, store_id: str) -> None:
    """Refuse a service that ignores conditions, as one might to which a store's objects were moved."""
    _probe(objects, _MARK, msgspec.json.encode(_Mark(FORMAT, store_id)))


def _create(objects: Objects, create: bool) -> None:
    names = {name for name in objects.entries() if not name.startswith(_PROBE)}
    if _MARK in names:
        return
    if names:
        raise foreign(objects.url, describe_entries(names))
    if not create:
        raise no_store(objects.url)
    store_id = os.urandom(16).hex()
    objects.put(_PROBE + store_id, b"?")
    try:
        _probe(objects, _PROBE + store_id, b"?")
    finally:
        objects.delete([_PROBE + store_id])
    objects.swap(_MARK, msgspec.json.encode(_Mark(FORMAT, store_id)), None)


def _probe(objects: Objects, name: str, data: bytes) -> None:
    """Try two writes that must fail. The object holds `data` already, so they do no harm if they succeed."""
    if objects.swap(name, data, None) or objects.swap(name, data, {"e_tag": '"0x0"', "version": "1"}):
        raise no_conditional_writes(objects.url)
