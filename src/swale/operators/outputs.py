"""From what an operator gave, or raised, to an outcome that is within the limits and safe to show."""

from itertools import accumulate
from typing import Any

import msgspec
from msgspec.structs import replace

from swale.errors import PermanentError, Skip, StoreError, SwaleError
from swale.limits import MIB, NESTING, OUTPUT_BYTES
from swale.operators.attempt import Attempt
from swale.operators.job import Failed, NotYet, Outcome, Skipped, Stopped, Succeeded

NULL = Succeeded()
TOO_LARGE = Failed(
    f"the output is over the limit of {OUTPUT_BYTES // MIB} MiB: "
    "write the data to a file or a table, and output where it is"
)
TOO_DEEP = Failed(f"the output is nested deeper than the limit of {NESTING} levels")

_LONGEST_VERSION = 256
_LONGEST_MESSAGE = 16_000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class _Versioned(msgspec.Struct):
    data_version: Any = None


def outcome_of(result: Any, attempt: Attempt[Any]) -> Outcome:
    """The outcome for an operator's result, which is an output or an outcome yet to be checked."""
    match result:
        case None:
            return NULL
        case Succeeded():
            return result if result.output == b"null" else _checked(result, attempt)
        case Failed():
            return replace(result, error=_shown(result.error, attempt))
        case NotYet():
            return replace(result, note=_shown(result.note, attempt))
        case Skipped() | Stopped():
            return replace(result, reason=_shown(result.reason, attempt))
    try:
        output = msgspec.json.encode(result)
    except RecursionError:
        return TOO_DEEP
    except (TypeError, ValueError, msgspec.EncodeError) as error:
        return Failed(_shown(f"the output cannot be stored as JSON: {error}", attempt))
    return _checked(Succeeded(output), attempt)


def outcome_of_error(error: BaseException, attempt: Attempt[Any]) -> Outcome:
    """The outcome for what an operator raised. What it did not mean to raise is logged with its frames."""
    try:
        return outcome_of(_meaning(error, attempt), attempt)
    except Exception as fault:
        # With no descriptor left even an import fails. Nothing can be masked, so little is said.
        reason = fault.strerror if isinstance(fault, OSError) else type(fault).__name__
        return Failed(f"its error cannot be read: {reason}", transient=True)


def _meaning(error: BaseException, attempt: Attempt[Any]) -> Outcome:
    from swale.flow.references import Unresolved

    if isinstance(error, Skip):
        return Skipped(str(error))
    if isinstance(error, Unresolved):
        return Failed(str(error), final=True)
    if isinstance(error, PermanentError | SwaleError):
        return Failed(str(error) or type(error).__name__, transient=isinstance(error, StoreError))
    import traceback

    attempt.log.line("".join(traceback.format_exception(error)).rstrip())
    summary = "".join(traceback.format_exception_only(error)).rstrip()
    return Failed(f"operator `{attempt.job.node.operator}` raised {summary}", transient=True)


def too_deep(data: bytes) -> bool:
    """Whether JSON is nested past the limit. It is not parsed."""
    if data.count(b"[") + data.count(b"{") <= NESTING:
        return False
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    # Two quotes in a row leave every bracket on the side of a string that it was on.
    steps = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(memoryview(steps).cast("b")), default=0) > NESTING


def _checked(success: Succeeded, attempt: Attempt[Any]) -> Outcome:
    output = success.output
    if len(output) > OUTPUT_BYTES:
        return TOO_LARGE
    if too_deep(output):
        return TOO_DEEP
    version = _data_version(output) if success.version is None else success.version
    if version is not None and (len(version) > _LONGEST_VERSION or attempt.masker.text(version) != version):
        import hashlib

        version = hashlib.sha256(version.encode()).hexdigest()
    return Succeeded(output, attempt.masker.json(output), version, success.overlong)


def _data_version(output: bytes) -> str | None:
    if not (output.startswith(b"{") and b'"data_version"' in output):
        return None
    version = msgspec.json.decode(output, type=_Versioned).data_version
    if version is None or isinstance(version, str):
        return version
    return msgspec.json.encode(version, order="sorted").decode()


def _shown(message: str, attempt: Attempt[Any]) -> str:
    """Masked before it is cut, or the cut could leave half a secret."""
    message = attempt.masker.text(message)
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]} … {message[-half:]}"
