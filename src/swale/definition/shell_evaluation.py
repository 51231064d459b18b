"""The places where bash evaluates a word once more after expanding it, so that quoting is no defence.

Arithmetic and variable names can hold an array subscript, and a subscript runs any `$(…)` in it.
"""

import re
from itertools import pairwise

from swale.definition.shell_sites import Need, Word

ASSIGNMENT = re.compile(r"(?s)([A-Za-z_]\w*+)(\[.*?\])?\+?=")
_NAME = re.compile(r"(?<![#\w])[A-Za-z_]\w*")
_UNQUOTE = str.maketrans("", "", "\"'\\")
_PREFIXES = frozenset({"builtin", "command", "-p", "--"})
_DECLARES = frozenset({"declare", "typeset", "local", "readonly", "export"})
_TAKES_NAMES = frozenset({"read", "unset", "mapfile", "readarray", "getopts", "wait"})
_NUMERIC_TESTS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})

_ARITHMETIC = "it stands in shell arithmetic; use it outside the arithmetic"
_SUBSCRIPT = "it is an array subscript, which bash evaluates; use `declare -A` for an array with text keys"
_KEY = "it is an array key, which bash may expand twice; pass it in `env`"
_VARIABLE_NAME = "bash takes it for a variable's name; write the name in the command"
_ARRAY = "bash reads it as the members of an array; write `name=({{ … }})`"


class Evaluation:
    """Restricts the values in such places, and those assigned to a variable that is used in one."""

    def __init__(self) -> None:
        self._integers = {"RANDOM", "SRANDOM", "OPTIND", "HISTCMD"}
        self._evaluated = {"PS4"}
        self._arrays: set[str] = set()
        self._associative: set[str] = set()
        self._assigned: list[tuple[str, Word]] = []
        self._declared: list[tuple[str, Word]] = []

    def arithmetic(self, expression: Word, why: str = _ARITHMETIC) -> None:
        """Take note of an arithmetic expression."""
        expression.restrict(Need.INTEGER, why)
        self._evaluated.update(_NAME.findall(expression.text))

    def subscript(self, array: str, index: Word) -> None:
        """Take note of the text between the brackets of `array[…]`."""
        self._arrays.add(array)
        if array in self._associative:
            index.restrict(Need.PLAIN, _KEY)
        else:
            self.arithmetic(index, _SUBSCRIPT)

    def array(self, name: str) -> None:
        """Take note of `name=(…)`."""
        self._arrays.add(name)

    def assignment(self, name: str, value: Word) -> None:
        """Take note of a word that gives the variable `name` its value."""
        self._assigned.append((name, value))

    def indirection(self, name: str) -> None:
        """Take note of `${!name}`."""
        self._evaluated.add(name)

    def test(self, words: list[Word]) -> None:
        """Take note of the words between `[[` and `]]`."""
        self._names_after_v(words)
        for left, sign, right in zip(words, words[1:], words[2:], strict=False):
            if sign.text in _NUMERIC_TESTS:
                why = f"`[[ … {sign.text} … ]]` evaluates it as arithmetic; use `[ … ]`"
                self.arithmetic(left, why)
                self.arithmetic(right, why)

    def command(self, words: list[Word]) -> None:
        """Take note of a simple command, without its redirections."""
        for index, word in enumerate(words):
            if assignment := ASSIGNMENT.match(word.text):
                self.assignment(assignment[1], word)
            elif (name := word.text.translate(_UNQUOTE)) not in _PREFIXES:
                self._builtin(name, words[index + 1 :])
                return

    def finish(self) -> None:
        """Restrict the assignments, now that every use of their variables is known."""
        for name, word in self._declared:
            if name in self._arrays and not word.text.endswith(")"):
                word.restrict(Need.INERT, _ARRAY)
        for name, word in self._assigned + self._declared:
            if name in self._integers:
                word.restrict(Need.INTEGER, f"bash evaluates what is assigned to the integer `{name}`")
            elif name in self._evaluated:
                word.restrict(Need.INERT, f"it is assigned to `{name}`, which the shell evaluates elsewhere")

    def _builtin(self, name: str, arguments: list[Word]) -> None:
        if name in _DECLARES:
            self._declare(arguments)
        elif name in ("test", "[", "printf"):
            self._names_after_v(arguments[:2] if name == "printf" else arguments)
        elif name in ("for", "select"):
            self._assigned += [(arguments[0].text, word) for word in arguments[2:]]
        elif name == "let":
            for word in arguments:
                self.arithmetic(word)
        elif name in _TAKES_NAMES:
            for word in arguments:
                self._variable_name(word)

    def _declare(self, arguments: list[Word]) -> None:
        flags: set[str] = set()
        for word in arguments:
            if word.text.startswith("-"):
                flags.update(word.text)
                continue
            target = word.head(len(word.text.partition("=")[0]))
            name = self._variable_name(target)
            self._declared.append((name, word))
            if target.sites:
                word.restrict(Need.INERT, _VARIABLE_NAME)
            for flag, names in (("i", self._integers), ("n", self._evaluated), ("A", self._associative)):
                if flag in flags:
                    names.add(name)
            if flags & {"a", "A"}:
                self._arrays.add(name)

    def _names_after_v(self, words: list[Word]) -> None:
        for flag, word in pairwise(words):
            if flag.text == "-v":
                self._variable_name(word)

    def _variable_name(self, word: Word) -> str:
        word.restrict(Need.INERT, _VARIABLE_NAME)
        written, bracket, index = word.text.partition("[")
        name = written.translate(_UNQUOTE).rstrip("+")
        if bracket:
            self.subscript(name, Word(index, word.sites[len(word.head(len(written)).sites) :], word.depth))
        elif "$" in name:
            self._evaluated.update(_NAME.findall(name))
        return name
