"""Reading a definition that is written in TOML."""

import os
import re
from functools import cache
from itertools import islice
from typing import Any

import tomli

from swale import limits
from swale.definition.building import build_graph, collector_paused
from swale.definition.faults import Locate
from swale.definition.graph import Graph
from swale.definition.nodes import Operators
from swale.definition.shapes import TOO_MANY_NODES
from swale.errors import DefinitionError, Fault

_NODE_HEADER = r"(?m)^[ \t]*\[\[[ \t]*node[ \t]*\]\]"
_TOO_LARGE = f"the definition is larger than {limits.DEFINITION_BYTES // limits.MIB} MiB, which is the limit"


def read_definition(path: str) -> bytes:
    """The bytes of a definition file of any kind, if it is within the limit."""
    try:
        with open(path, "rb") as file:
            # A pipe has no size, so the read is bounded too.
            if os.fstat(file.fileno()).st_size <= limits.DEFINITION_BYTES:
                data = file.read(limits.DEFINITION_BYTES + 1)
                if len(data) <= limits.DEFINITION_BYTES:
                    return data
    except OSError as error:
        raise DefinitionError([Fault(f"cannot read the definition: {error}")]) from error
    raise DefinitionError([Fault(_TOO_LARGE, path)])


def load_toml_file(path: str, operators: Operators) -> Graph:
    """The checked graph of a TOML file. Its faults name the file as `path` spells it."""
    data = read_definition(path)
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        message = f"the definition is not UTF-8 text (byte {data[error.start]:#04x}): save it as UTF-8"
        raise DefinitionError([Fault(message, path, data.count(b"\n", 0, error.start) + 1)]) from error
    return _load(text, operators, path)


def load_toml_text(text: str, operators: Operators) -> Graph:
    """The checked graph of TOML text. Its paths are relative to the working directory."""
    try:
        too_large = len(text) > limits.DEFINITION_BYTES or len(text.encode()) > limits.DEFINITION_BYTES
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise DefinitionError([Fault("the definition is not valid Unicode", None, line)]) from error
    if too_large:
        raise DefinitionError([Fault(_TOO_LARGE)])
    return _load(text, operators, None)


def _load(source: str, operators: Operators, file: str | None) -> Graph:
    text = source.removeprefix("\ufeff")

    @cache
    def lines() -> Locate:
        from swale.definition.toml_lines import Lines

        return Lines(text)

    with collector_paused():
        return build_graph(
            _parse(text, file),
            operators,
            file=file,
            source=source,
            locate=lambda path: lines()(path),
            from_toml=True,
        )


def _parse(text: str, file: str | None) -> dict[str, Any]:
    # Parsing millions of nodes only to refuse them would take a minute.
    if text.count("[[") > limits.NODES and any(islice(re.finditer(_NODE_HEADER, text), limits.NODES, None)):
        raise DefinitionError([Fault(TOO_MANY_NODES, file)])
    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        fault = Fault(f"the definition does not parse: {error.msg} ({_spot(error)})", file, error.lineno)
    except RecursionError:
        fault = Fault(f"the definition nests deeper than {limits.NESTING} levels, which is the limit", file)
    except ValueError:
        fault = Fault("the definition does not parse: an integer has too many digits", file)
    raise DefinitionError([fault])


def _spot(error: tomli.TOMLDecodeError) -> str:
    """The column, and the character there if it only looks right: a no-break space, a curly quote."""
    char = error.doc[error.pos : error.pos + 1]
    if char in "\n" or (char.isascii() and char.isprintable()):
        return f"column {error.colno}"
    import unicodedata

    return f"column {error.colno}, at {unicodedata.name(char, '').lower() or repr(char)}"
