"""A module for each step, so that an edit makes only that step stale."""
