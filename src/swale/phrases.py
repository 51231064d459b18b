"""Wording that commands, pages and alerts share."""


def counted(number: int, noun: str) -> str:
    """`1 node`, `1,200 nodes`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def graph_in(file: str, graph: str) -> str:
    """What loads a graph from its file again. A Python file may hold several."""
    return f"{file}:{graph}" if file.lower().endswith(".py") else file


def command_on(verb: str, file: str | None, graph: str, partition: str = "none") -> str:
    """The command to type, such as `swale run`, for a graph's file."""
    import shlex

    target = "<file>" if file is None else shlex.quote(graph_in(file, graph))
    return f"swale {verb} {target}" + ("" if partition == "none" else f" --partition {partition}")
