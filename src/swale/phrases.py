"""Wording that commands, pages and alerts share."""


def counted(number: int, noun: str) -> str:
    """`1 node`, `1,200 nodes`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
