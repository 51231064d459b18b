"""Retention: expiring runs, sweeping up after them, and removing what else grows old."""
