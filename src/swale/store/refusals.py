"""What every backend says when what it looks for is missing, or is not ours."""

from collections.abc import Collection

from swale.errors import NotFound, Refused


def no_store(url: str) -> NotFound:
    """The error for a place where no store has been created."""
    return NotFound(f"there is no store at {url}: check --store, or create it with `swale run` or `publish`")


def foreign(url: str, found: str) -> Refused:
    """The error for a place that holds something that is not ours."""
    return Refused(f"{url} is not a store of this swale: it holds {found}. Choose another place with --store")


def describe_entries(names: Collection[str]) -> str:
    """What the entries of a directory or a prefix are, for `foreign`."""
    if "swale" in names and set(names) <= {"swale", "definitions", "requests", "memos"}:
        return "what looks like a store of the Rust swale, whose format is not read"
    return f"other files, such as `{min(names)}`"


def no_blob(name: str) -> NotFound:
    """The error for a blob that is needed and absent."""
    return NotFound(f"the store has no `{name}`: retention may have removed it. Rerun the node that made it")
