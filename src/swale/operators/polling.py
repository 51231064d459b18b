"""When an operator that waits for something looks again."""

from swale.operators.job import Failed, NotYet

_SHORTEST_INTERVAL = 0.01


def next_poll(waited: float, interval: float, timeout: float, note: str, overdue: str) -> NotYet | Failed:
    """The outcome of a poll that found nothing, `waited` after the first. The last falls on the deadline."""
    if waited >= timeout:
        return Failed(overdue, final=True)
    return NotYet(max(min(interval, timeout - waited), _SHORTEST_INTERVAL), note)
