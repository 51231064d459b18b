"""Scheduled, dependency-ordered asset graphs with partitions and backfills, and no platform to run."""

__version__ = "0.1.0"
