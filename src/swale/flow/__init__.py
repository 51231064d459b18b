"""The pure scheduler: it decides what may run next, and does nothing."""
