"""Time zones by name, and times in UTC."""

import re
import time
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from swale.errors import UserError, did_you_mean

# Every IANA name begins with a capital. That shuts out paths, and the files that hosts keep among the
# zones: `localtime`, `posixrules`, and the `right/` tree whose clocks count leap seconds.
_NAME = r"[A-Z][A-Za-z0-9_+-]{0,30}(/[A-Za-z0-9_+-]{1,30}){0,2}"


@cache
def zone(name: str) -> ZoneInfo:
    """The zone with that IANA name."""
    if re.fullmatch(_NAME, name):
        try:
            return ZoneInfo(name)
        except ZoneInfoNotFoundError, ValueError, OSError:
            pass
    raise UserError(f"`{name}` is not a time zone such as `UTC` or `Europe/Paris`{_advice(name)}")


def _advice(name: str) -> str:
    if name.lower() in ("local", "localtime"):
        return "; name the zone, so that it is the same on every host"
    known = sorted(other for other in available_timezones() if re.fullmatch(_NAME, other))
    wanted = name.lower().replace(" ", "_")
    meant = [other for other in known if other.lower() == wanted]
    meant += [other for other in known if other.lower().endswith("/" + wanted)]
    return f"; did you mean `{meant[0]}`?" if meant else did_you_mean(name[:100], known)


def utc_text(t: float) -> str:
    """An instant to the second, as `2026-09-17T13:48:19Z`."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(t))
