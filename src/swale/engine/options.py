"""How an engine is set up."""

from typing import Literal

import msgspec

DEFAULT_POOL = "default"


class Options(msgspec.Struct, frozen=True):
    """Durations are in seconds."""

    kind: Literal["run", "backfill", "daemon"] = "run"
    concurrency: int = 4
    """The size of the `default` pool, and of a named pool that no daemon has given one."""
    pools: dict[str, int] = {}
    """The named pools that a daemon serves."""
    sync_interval: float = 30.0
    retention: float | None = 90 * 86400.0
    grace: float = 0.0
    """How long running attempts are given to finish once the engine is told to stop."""
