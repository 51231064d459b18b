"""Hiding what was not masked when it was stored: the secrets that were written into params."""

import os
from typing import Any

import msgspec

from swale.operators.masking import MASK, Masker, secret_values

HIDDEN = MASK.decode()

_CREDENTIAL_HEADERS = "authorization", "proxy-authorization", "cookie"
# Within a string each quote follows a backslash, so this is always the end of a key.
_PARAMS = '"params":{"'


def masked(value: Any, masker: Masker) -> Any:
    """Params or a definition's keys, as they may be shown. Their nesting was checked."""
    if isinstance(value, dict):
        return {key: HIDDEN if _is_secret(key, part) else masked(part, masker) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [masked(part, masker) for part in value]
    return masker.text(value) if isinstance(value, str) else value


def masked_params(params: dict[str, Any], secrets: tuple[str, ...] = ()) -> dict[str, Any]:
    """Params as they may be shown here. `secrets` names more variables that hold one."""
    shown: dict[str, Any] = masked(params, Masker.of(os.environ, secrets))
    return shown


def with_params_masked(data: bytes) -> bytes:
    """Compact JSON of views, in which runs and schedules may lie at any depth. The rest is not parsed."""
    if _PARAMS.encode() not in data:
        return data
    import json

    text, pieces, done = data.decode(), [], 0
    masker, decoder = Masker.of(os.environ, ()), json.JSONDecoder()
    while (found := text.find(_PARAMS, done)) >= 0:
        start = text.index("{", found)
        pieces.append(text[done:start].encode())
        params, done = decoder.raw_decode(text, start)
        pieces.append(msgspec.json.encode(masked(params, masker)))
    return b"".join([*pieces, text[done:].encode()])


def _is_secret(key: str, value: object) -> bool:
    """Whether a secret was written out under a telling name. A reference to one is no secret."""
    if not isinstance(value, str) or "{{" in value:
        return False
    return key.lower() in _CREDENTIAL_HEADERS or value in secret_values({key.replace("-", "_"): value}, ())
