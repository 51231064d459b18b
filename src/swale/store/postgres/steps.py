"""A batch as the arguments of the procedure that commits it."""

from swale.store.interface import Batch
from swale.store.postgres.connection import BYTEA, TEXT, Parameters, array

COMMIT = "CALL swale_commit($1, $2, $3, $4, $5, NULL)"
"""Raises `AssertFailure` if a check fails."""
CONTEND = "CALL swale_contend($1, $2, $3, $4, $5, NULL)"
"""Gives the keys whose checks failed."""

_PUT, _DELETE, _ADD = b"pd+"
_INSERT, _REPLACE, _REMOVE, _MUST_HOLD, _MUST_LACK = b"irx=0"


def arguments(batch: Batch, channel: bytes) -> Parameters:
    """One step for each key, in the order of the keys; a check and a write of a key are one step."""
    checks, writes, counts = batch.checks, batch.writes, batch.counts
    steps: list[tuple[bytes, int, bytes | None, bytes | None]] = []
    for key in sorted({*checks, *writes, *counts}):
        name, value = key.encode(), writes.get(key)
        if key in checks:
            expected = checks[key]
            # A counter that is checked is locked for writing at once: two shared locks could not both grow.
            if key in counts and key not in writes:
                value = expected
            if expected is None:
                step = _MUST_LACK if value is None else _INSERT
            elif value is None:
                step = _REMOVE if key in writes else _MUST_HOLD
            else:
                step = _REPLACE
            steps.append((name, step, expected, value))
        elif key in writes:
            steps.append((name, _DELETE if value is None else _PUT, None, value))
        if key in counts:
            steps.append((name, _ADD, None, b"%d" % counts[key]))
    names, kinds, before, after = zip(*steps, strict=True) if steps else ((), (), (), ())
    return [
        array(TEXT, names),
        bytes(kinds),
        array(BYTEA, before),
        array(BYTEA, after),
        channel if batch.signal else None,
    ]
