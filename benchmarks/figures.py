"""What a benchmark reports, and how it is printed."""

import math
from collections.abc import Iterable

import msgspec

US = "swale"


class Figure(msgspec.Struct, frozen=True, omit_defaults=True):
    """One measured value, with its target if it has one."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    system: str = US
    note: str = ""

    @property
    def missed(self) -> bool:
        """Whether it falls short of its target."""
        return (self.at_least is not None and self.value < self.at_least) or (
            self.at_most is not None and self.value > self.at_most
        )


class Skipped(Exception):
    """A group cannot run here. The message says why."""


class Unverified(Exception):
    """A system did not do, or did not record, all the work that it was timed on."""


def verify(what: str, found: object, expected: object) -> None:
    """Refuse a measurement of work that was not done."""
    if found != expected:
        raise Unverified(f"{what}: found {found}, expected {expected}")


def beyond(seconds: float, baseline: float) -> float:
    """What a command took over its fixed cost."""
    if seconds <= baseline:
        raise Unverified(
            f"more work took {seconds:.3f} s, and less {baseline:.3f} s: the machine is too busy"
        )
    return seconds - baseline


def percentile(values: Iterable[float], percent: int) -> float:
    """By nearest rank, so always a value that was measured."""
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def number(value: float) -> str:
    """Three significant digits, and every digit before the point."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def row(figure: Figure) -> str:
    """A line of the table under `HEADER`."""
    bounds = (">=", figure.at_least), ("<=", figure.at_most)
    target = " ".join(f"{sign} {number(bound)}" for sign, bound in bounds if bound is not None)
    verdict = "MISSED" if figure.missed else "met" if target else ""
    return _line(figure.name, figure.system, number(figure.value), figure.unit, target, verdict, figure.note)


def _line(name: str, system: str, value: str, unit: str, target: str, verdict: str, note: str) -> str:
    return f"{name:<52} {system:<8} {value:>9} {unit:<8} {target:<9} {verdict:<6} {note}".rstrip()


HEADER = _line("FIGURE", "SYSTEM", "VALUE", "UNIT", "TARGET", "", "NOTE")
