"""All that a user can ask or read."""
