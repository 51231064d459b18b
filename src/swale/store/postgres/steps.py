"""A batch as the arguments of the procedure that commits it."""

from swale.store.interface import Batch
from swale.store.postgres.connection import BYTEA, TEXT, Parameters, array

COMMIT = "CALL swale_commit($1, $2, $3, $4, $5, NULL)"

_PUT, _DELETE, _ADD = b"pd+"
_INSERT, _REPLACE, _REMOVE, _MUST_HOLD, _MUST_LACK = b"irx=0"


def arguments(batch: Batch, channel: bytes) -> Parameters:
    """One step for each key, in the order of the keys; a check and a write of a key are one step."""
    checks, writes = batch.checks, batch.writes
    steps = [
        (key, _DELETE if value is None else _PUT, None, value)
        for key, value in writes.items()
        if key not in checks
    ]
    checked: list[tuple[str, int, bytes | None, bytes | None]] = []
    for key, expected in checks.items():
        # A counter that is checked is locked for writing at once: two shared locks could not both grow.
        value = writes.get(key, expected if key in batch.counts else None)
        if expected is None:
            step = _MUST_LACK if value is None else _INSERT
        elif value is None:
            step = _REMOVE if key in writes else _MUST_HOLD
        else:
            step = _REPLACE
        checked.append((key, step, expected, value))
    added = [(key, _ADD, None, b"%d" % amount) for key, amount in batch.counts.items()]
    # The sort is stable, so a counter is added to after it is checked and written.
    ordered = sorted([*steps, *checked, *added], key=lambda step: step[0])
    return (
        array(TEXT, [step[0].encode() for step in ordered]),
        bytes([step[1] for step in ordered]),
        array(BYTEA, [step[2] for step in ordered]),
        array(BYTEA, [step[3] for step in ordered]),
        channel if batch.signal else None,
    )
