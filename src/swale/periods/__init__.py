"""Pure arithmetic on time: durations, cron, partitions and backfill plans."""
