"""Lengths of time as people write and read them."""

import re

from swale.errors import UserError

LONGEST = 36_500 * 86_400.0
"""A longer duration counts as this, a century, which dates, timers and locks can all still hold."""

_NANOSECONDS = {
    "w": 604_800 * 10**9,
    "d": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_TERM = r"([0-9]{1,30})(?:\.([0-9]{1,30}))?(ms|us|ns|[wdhms])"
_WHOLE_UNITS = "".join(f"(?:[0-9]+{unit})?" for unit in ("w", "d", "h", "m", "s", "ms"))


def parse_duration(text: str) -> float:
    """The seconds in `30s`, `250ms` or `1h30m`: whole numbers of `w d h m s ms`, largest unit first."""
    nanoseconds = _nanoseconds(text) if re.fullmatch(_WHOLE_UNITS, text) else None
    if nanoseconds is None or nanoseconds >= 2**64 * 10**9:
        raise UserError(f"`{text}` is not a duration such as `30s`, `5m`, `6h` or `7d`")
    return min(nanoseconds / 10**9, LONGEST)


def exact_microseconds(text: str) -> int | None:
    """The length of a duration that may have decimals, `us` and `ns`, if it is whole microseconds."""
    nanoseconds = _nanoseconds(text.replace("\N{MICRO SIGN}", "u"))
    return None if nanoseconds is None or nanoseconds % 1000 else nanoseconds // 1000


def _nanoseconds(text: str) -> int | None:
    if not re.fullmatch(f"(?:{_TERM}){{1,8}}", text):
        return None
    total = 0
    for whole, decimals, unit in re.findall(_TERM, text):
        amount, rest = divmod(int(whole + decimals) * _NANOSECONDS[unit], 10 ** len(decimals))
        if rest:
            return None
        total += amount
    return total


def format_duration(seconds: float) -> str:
    """A duration in its two largest units, for people: `250ms`, `1.2s`, `1h30m`."""
    if seconds < 0:
        return "-" + format_duration(-seconds)
    if seconds and round(seconds * 1000) < 1000:
        return f"{round(seconds * 1000)}ms"
    if round(seconds, 1) < 60:
        return f"{round(seconds, 1):g}s"
    days, rest = divmod(round(seconds), 86_400)
    parts = [(days, "d"), (rest // 3600, "h"), (rest // 60 % 60, "m"), (rest % 60, "s")]
    while not parts[0][0]:
        del parts[0]
    return "".join(f"{amount}{unit}" for amount, unit in parts[:2] if amount)
