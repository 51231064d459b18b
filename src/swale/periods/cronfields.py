"""A cron expression as a set of clock readings, with no zone. cronsim parses it and judges the days."""

import re
from bisect import bisect_left
from datetime import date, datetime

from swale.errors import UserError, did_you_mean
from swale.periods.wallclock import DAY, FIRST_DAY, HOUR, LAST_DAY, date_of, day_of

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_VALUES = {
    "second": "0-59",
    "minute": "0-59",
    "hour": "0-23",
    "day-of-month": "1-31 or `L`",
    "month": "1-12 or `JAN`-`DEC`",
    "day-of-week": "0-7 or `SUN`-`SAT`, `5#2` for the second Friday, or `5L` for the last",
}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_LONGEST = 1000
# In these years each date falls on each day of the week.
_EVERY_KIND_OF_DAY = range(day_of(date(2001, 1, 1)), day_of(date(2029, 1, 1)))


class Fields:
    """The readings (see `wallclock`) that an expression matches.

    cronsim's own iterator cannot count, and gives different answers forward and backward where the clocks
    change. So the times of a day are numbered here, in order, which makes both a matter of arithmetic.
    """

    def __init__(self, expression: str) -> None:
        from cronsim import CronSim, CronSimError

        self._expression = expression
        typed = self._split()
        second, minute, hour, day, month, weekday = ("*" if text == "?" else text.upper() for text in typed)
        self._refuse_unsupported(typed)
        both = weekday.startswith("+")
        weekday = weekday.removeprefix("+")
        # cronsim takes a leading star to mean that both day fields must match, so it is shown none.
        days = f"{day.replace('*', '1-31')} {month} {_numbered(weekday).replace('*', '0-7') or '+'}"
        try:
            self._parsed = CronSim(f"{second} {minute} {hour} {days}", datetime.min)  # noqa: DTZ901
        except CronSimError as error:
            name = str(error).removeprefix("Bad ")
            text = typed[list(_VALUES).index(name)]
            ranges = ", and a range does not wrap round: list its two parts" * ("-" in text)
            raise self._fault(f"bad {name} `{text}`; it takes {_VALUES[name]}{ranges}") from None
        self._parsed.day_and = both or "*" in (day, weekday)
        self.day_fields = (typed[3], typed[5])
        self.either_day = not self._parsed.day_and
        """Whether a day needs to match only one of two restricted day fields."""
        self.wildcard_hour = hour.startswith("*") or len(self._parsed.hours) == 24
        self._hours = sorted(self._parsed.hours)
        self._minutes = sorted(self._parsed.minutes)
        self._seconds = sorted(self._parsed.seconds)
        self._per_day = len(self._hours) * len(self._minutes) * len(self._seconds)
        if not any(map(self._matches, _EVERY_KIND_OF_DAY)):
            raise UserError(f"`{expression}` never fires: no date matches its day and month fields")

    def after(self, reading: int) -> int | None:
        """The first match later than a reading."""
        day, second = divmod(max(reading + 1, FIRST_DAY * DAY), DAY)
        earlier = self._times_before(second)
        found = self._nearest_day(day if earlier < self._per_day else day + 1, 1)
        return None if found is None else found * DAY + self._time(earlier if found == day else 0)

    def until(self, reading: int) -> int | None:
        """The last match that is not later than a reading."""
        day, second = divmod(min(reading + 1, (LAST_DAY + 1) * DAY), DAY)
        earlier = self._times_before(second)
        found = self._nearest_day(day if earlier else day - 1, -1)
        if found is None:
            return None
        return found * DAY + self._time((earlier if found == day else self._per_day) - 1)

    def count(self, after: int, until: int) -> int:
        """The number of matches in (after, until], in a step a day."""
        return sum(
            self._times_before(until + 1 - day * DAY) - self._times_before(after + 1 - day * DAY)
            for day in range(max(after // DAY, FIRST_DAY), min(until // DAY, LAST_DAY) + 1)
            if self._matches(day)
        )

    def _matches(self, day: int) -> bool:
        today = date_of(day)
        return today.month in self._parsed.months and self._parsed.match_day(today)

    def _nearest_day(self, day: int, direction: int) -> int | None:
        while FIRST_DAY <= day <= LAST_DAY:
            today = date_of(day)
            if today.month not in self._parsed.months:
                day += max(1, 29 - today.day) if direction > 0 else -today.day
            elif self._parsed.match_day(today):
                return day
            else:
                day += direction
        return None

    def _times_before(self, second: int) -> int:
        """How many of a day's times come before that second of it."""
        if not 0 < second < DAY:
            return self._per_day if second > 0 else 0
        hour, minute = divmod(second // 60, 60)
        minutes = bisect_left(self._hours, hour) * len(self._minutes)
        if hour not in self._parsed.hours:
            return minutes * len(self._seconds)
        times = (minutes + bisect_left(self._minutes, minute)) * len(self._seconds)
        return times + bisect_left(self._seconds, second % 60) if minute in self._parsed.minutes else times

    def _time(self, number: int) -> int:
        """The second of the day that has that many times before it."""
        minutes, second = divmod(number, len(self._seconds))
        hour, minute = divmod(minutes, len(self._minutes))
        return self._hours[hour] * HOUR + self._minutes[minute] * 60 + self._seconds[second]

    def _split(self) -> list[str]:
        text = self._expression.strip()
        if len(text) > _LONGEST:
            raise UserError(
                f"`{text[:40]}...` is too long: a cron expression has up to {_LONGEST} characters"
            )
        if text.startswith("@") and text.lower() not in _NICKNAMES:
            raise self._fault(f"the nicknames are {', '.join(_NICKNAMES)}{did_you_mean(text, _NICKNAMES)}")
        fields = _NICKNAMES.get(text.lower(), text).split()
        if len(fields) not in (5, 6):
            raise self._fault(
                "it needs five fields (minute hour day-of-month month day-of-week), "
                f"or six with seconds first, and has {len(fields)}"
            )
        return ["0", *fields][-6:]

    def _refuse_unsupported(self, fields: list[str]) -> None:
        if re.search("[0-9L]W", fields[3].upper()):
            raise self._fault("`W` (nearest weekday) is not supported; name days, as in `0 9 * * MON#1`")
        for name, field in zip(_VALUES, fields, strict=True):
            for term in field.removeprefix("+").split(","):
                first, slash, step = term.partition("/")
                if "*" in (step if first == "*" else term):
                    raise self._fault(f"bad {name} `{field}`; a star stands alone, or before a step")
                if slash and first != "*" and "-" not in first:
                    raise self._fault(
                        f"the step `{term}` in the {name} field needs a range or a star before it, "
                        f"as in `*/{step}`"
                    )

    def _fault(self, reason: str) -> UserError:
        return UserError(f"`{self._expression}` is not a cron expression: {reason}")


def _numbered(weekdays: str) -> str:
    """The day-of-week field as cronsim takes it: `FRI#L` is `5L`, and Sunday is 7 at the end of a range."""
    weekdays = re.sub("(?<!SUN)-SUN", "-7", weekdays).replace("#L", "L")
    return re.sub(f"\\b({'|'.join(_WEEKDAYS)})L", lambda last: f"{_WEEKDAYS.index(last[1])}L", weekdays)
