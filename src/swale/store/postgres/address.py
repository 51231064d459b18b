"""A PostgreSQL URL, and how to show it."""

import os
import re
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from swale.errors import UserError

_PARTS = re.compile(r"(?P<scheme>\w+)://(?:(?P<user>[^:@/]*)[^@/]*@)?(?P<place>[^?]*)\??(?P<query>.*)", re.S)
_SECRET = re.compile("password|secret|scram_")

_DEFAULTS = {
    "fallback_application_name": "swale",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "12000",
}


class Address:
    """Where a database is. As a string it has no password."""

    def __init__(self, url: str) -> None:
        parts = _PARTS.fullmatch(url)
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error, UnicodeError:
            given = None
        # Neither the URL nor libpq's complaint is shown: either could hold a password that is out of place.
        if (
            not parts
            or given is None
            or "@" in parts["place"]
            or re.search(r"[^\d,]", str(given.get("port", "")))
        ):
            raise UserError(
                "the store's URL is not one that PostgreSQL takes: write postgresql://user:password@host:port/"
                "database?option=value, and percent-encode any of `@/?&%` and spaces in the password"
            )
        self.whole = url
        """The URL as it was given, with any password."""
        timeout = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "5")}
        self.conninfo = make_conninfo("", **{**_DEFAULTS, **timeout, **given, "client_encoding": "UTF8"})
        options = [
            each for each in parts["query"].split("&") if not _SECRET.search(unquote(each.split("=")[0]))
        ]
        user = f"{parts['user']}@" if parts["user"] else ""
        self._shown = f"{parts['scheme']}://{user}{parts['place']}?{'&'.join(options)}".removesuffix("?")

    def __str__(self) -> str:
        return self._shown
