"""How SlateDB's writer is set up. Each poll below is a few requests that an idle daemon pays for."""

from typing import Any

from swale.limits import MIB

_WRITER: dict[str, Any] = {
    # Each commit is flushed by itself.
    "flush_interval": None,
    "manifest_poll_interval": "30s",
    "compression_codec": "Zstd",
    # Every table gets a filter, so that the absence of a key is known without a request.
    "min_filter_keys": 0,
    "l0_sst_size_bytes": 16 * MIB,
    "max_unflushed_bytes": 256 * MIB,
    "l0_max_ssts": 256,
    "l0_max_ssts_per_key": 256,
}

BRIEF = {**_WRITER, "compactor_options": None, "garbage_collector_options": None}
"""For a command's one or two commits. It opens in half the requests."""

LASTING = {
    **_WRITER,
    "compactor_options.poll_interval": "10s",
    "compactor_options.scheduler_options": {"max_compaction_sources": "64"},
    "compactor_options.max_concurrent_compactions": 2,
    "compactor_options.worker.compactions_poll_interval": "10s",
    "compactor_options.worker.compression_codec": "Zstd",
    "compactor_options.worker.min_filter_keys": 0,
    "compactor_options.worker.max_sst_size": 32 * MIB,
    "compactor_options.worker.max_subcompactions": 1,
}
"""For an engine."""

TIDYING = {
    **LASTING,
    "compactor_options.poll_interval": "100ms",
    "compactor_options.commit_compacted_interval": "100ms",
    "compactor_options.worker_heartbeat_timeout": "3s",
    "compactor_options.worker.compactions_poll_interval": "100ms",
    "compactor_options.worker.heartbeat_interval": "1s",
}
"""For compacting at once, on a store whose writers end before their compactors get round to it."""
