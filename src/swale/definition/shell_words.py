"""Reads shell words: quotes, expansions and the bodies of here-documents, as dash and bash both do."""

import re
from collections.abc import Callable

from swale import limits
from swale.definition.shell_evaluation import Evaluation
from swale.definition.shell_sites import MARK, Need, Quoting, Site, Word

_WORD_STOP = re.compile(r"""[ \t\n;&|<>()'"\\$`\0]|\Z""")
_NESTED_STOP = re.compile(r"""[][(){}'"\\$`\0]|\Z""")
_SUBSCRIPTED = re.compile(r"([A-Za-z_]\w*+)?\[")
_PARAMETER = r"([#!]?)([A-Za-z0-9_\0]+|[-@*#?$!])"
_BEFORE_NUMBER = " \t\n([+-*/%<>=!&|^~?:,"

_BACKTICKS = "it stands in backticks; write `$(…)` instead"
_NAME = "it is part of a variable's name"
_SPLIT = "the result of an unquoted `${…=…}` is split into words; put it in double quotes"
_PATTERN = "it is a pattern in a here-document; set a variable before the here-document"
_RANGE = "it bounds a `{…..…}` range; use `seq`"
_AFTER_DOLLAR = "it would become part of the `$` form before it; write `\\$` or `${name}` there"


class Unsure(Exception):
    """The command is malformed, or shells read it in different ways. The message says what it has."""


class WordReader:
    """A position in a command. It records a site for each `MARK` that it passes.

    `read_substitution` reads commands up to and including the `)` that closes them.
    """

    def __init__(self, text: str, read_substitution: Callable[[], None]) -> None:
        self.text = text
        self.position = 0
        self.sites: list[Site] = []
        self.evaluation = Evaluation()
        self.depth = 0
        self._read_substitution = read_substitution
        self._nesting = 0

    def accept(self, text: str) -> bool:
        """Pass `text` if it comes next."""
        found = self.text.startswith(text, self.position)
        self.position += len(text) * found
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Pass a match of `pattern` if one comes next."""
        found = pattern.match(self.text, self.position)
        if found:
            self.position = found.end()
        return found

    def mark(self, text: str, quoting: Quoting, need: Need = Need.ANYTHING, why: str = "") -> None:
        """Record a site for each mark in `text`."""
        self.sites += [Site(quoting, self.depth, need, why) for _ in range(text.count(MARK))]

    def nest(self, levels: int) -> None:
        """Go deeper or come back. Every cycle of calls in the scanner passes through here."""
        self._nesting += levels
        if self._nesting > limits.NESTING:
            raise Unsure(f"nesting deeper than {limits.NESTING}")

    def within(self, text: str, read: Callable[[], object]) -> None:
        """Have `read` read `text`, which the shell takes out of the command before it parses it."""
        outer = self.text, self.position
        self.text, self.position = text, 0
        read()
        self.text, self.position = outer

    def since(self, start: int, first_site: int) -> Word:
        """What was passed from `start` on."""
        return Word(self.text[start : self.position].replace("\\\n", ""), self.sites[first_site:], self.depth)

    def word(self, array: str | None = None, *, assignable: bool = False) -> Word:
        """Read an unquoted word. It may assign to a subscript, as may a member of the list of `array`."""
        start, first_site = self.position, len(self.sites)
        subscripted = _SUBSCRIPTED.match(self.text, start) if assignable or array else None
        if subscripted and bool(subscripted[1]) == assignable:
            self.position = subscripted.end()
            self.evaluation.subscript(array or subscripted[1], self._expression("[]", Quoting.INLINE))
        while True:
            char = self._next(_WORD_STOP)
            if char in ("<", ">") and self.accept("("):
                self._substitution()
            elif not char or char in " \t\n;&|<>()":
                self.position -= len(char)
                break
            else:
                self._unquoted(char)
        word = self.since(start, first_site)
        if word.sites and re.fullmatch(r"[\w./-]*+\{-?\w++\.\.[\w.\0-]++\}[\w./-]*+", word.text):
            word.restrict(Need.WORD, _RANGE)
            for site in word.sites:
                site.quoting = Quoting.INLINE
        return word

    def quoted(self, closer: str) -> None:
        """Read to the closing `"`, or with no `closer` to the end, as in a here-document."""
        while (char := self._next(_NESTED_STOP)) != closer:
            if not char:
                raise Unsure('a `"` that is not closed')
            self._expanding(char, Quoting.DOUBLE, in_document=not closer)

    def arithmetic(self) -> None:
        """Read what follows `((`."""
        expression = self._expression("()", Quoting.OPERAND)
        if not self.accept(")"):
            raise Unsure("a `((` that is not arithmetic")
        self.evaluation.arithmetic(expression)

    def _next(self, stop: re.Pattern[str]) -> str:
        found = stop.search(self.text, self.position)
        assert found is not None
        self.position = found.end()
        return found[0]

    def _unquoted(self, char: str, quoting: Quoting = Quoting.BARE) -> None:
        if char == "'":
            end = self.text.find("'", self.position)
            if end < 0:
                raise Unsure("a `'` that is not closed")
            self.mark(self.text[self.position : end], Quoting.SINGLE)
            self.position = end + 1
        elif char == '"':
            self.quoted('"')
        elif char == "$" and self.accept("'"):
            self._dollar_single()
        else:
            self._expanding(char, quoting)

    def _expanding(self, char: str, quoting: Quoting, *, in_document: bool = False) -> None:
        """Read what `char` starts, if it has a meaning both in double quotes and outside them."""
        if char == MARK:
            self.mark(char, quoting)
        elif char in "\\$" and self.accept(MARK):
            # An unquoted backslash only ever quoted the value's first character.
            before = "" if char == "\\" and quoting is Quoting.BARE else f"\\{char}"
            self.sites.append(Site(quoting, self.depth, before=before))
        elif char == "\\":
            self.position = min(self.position + 1, len(self.text))
        elif char == "`":
            self._backticks(quoting)
        elif char == "$":
            self._dollar(quoting, in_document)

    def _dollar(self, quoting: Quoting, in_document: bool) -> None:
        self.nest(+1)
        if self.accept("\\\n") or self.accept("(\\\n("):
            raise Unsure("a line break inside a `$` form")
        if self.accept("(("):
            self.arithmetic()
        elif self.accept("("):
            self._substitution()
        elif self.accept("["):
            self.evaluation.arithmetic(self._expression("[]", Quoting.OPERAND))
        elif self.accept("{"):
            self._parameter(quoting, in_document)
        else:
            self.accept("$")
        self.nest(-1)

    def _dollar_single(self) -> None:
        while (char := self._next(_NESTED_STOP)) != "'":
            if not char:
                raise Unsure("a `$'` that is not closed")
            if char != "\\":
                self.mark(char, Quoting.DOLLAR_SINGLE)
            elif self.accept(MARK):
                self.sites.append(Site(Quoting.DOLLAR_SINGLE, self.depth, before="\\\\"))
            elif self.accept("'"):
                raise Unsure("`\\'` inside `$'…'`, which shells read in different ways")
            else:
                self.accept("\\")

    def _substitution(self) -> None:
        self.depth += 1
        self._read_substitution()
        self.depth -= 1

    def _backticks(self, quoting: Quoting) -> None:
        body = self.match(re.compile(r"(?s)((?:[^`\\]++|\\.)*+)`"))
        if not body:
            raise Unsure("a backtick that is not closed")
        first_site = len(self.sites)
        escape = r'\\([$`\\"])' if quoting is Quoting.DOUBLE else r"\\([$`\\])"
        self.within(re.sub(escape, r"\1", body[1]) + "\n)", self._substitution)
        if len(self.sites) - first_site != body[1].count(MARK):
            raise Unsure("a `)` in backticks that closes nothing")
        write_inline(self.sites[first_site:], body[1], _BACKTICKS)

    def _expression(self, brackets: str, quoting: Quoting) -> Word:
        """Read arithmetic, up to the bracket that closes it."""
        start, first_site = self.position, len(self.sites)
        level = 1
        while level:
            char = self._next(_NESTED_STOP)
            if not char:
                raise Unsure(f"a `{brackets[0]}` that is not closed")
            if char in brackets:
                level += 1 if char == brackets[0] else -1
            elif char == "$" and self.text.startswith(MARK, self.position):
                self.sites.append(Site(quoting, self.depth, Need.NOTHING, _AFTER_DOLLAR))
                self.position += 1
            else:
                # `10#{{ n }}` and `1{{ n }}` are one number, so no space may come between.
                joined = char == MARK and self.text[self.position - 2] not in "-:"
                self._unquoted(char, Quoting.INLINE if joined else quoting)
                if char == MARK and quoting is Quoting.OPERAND:
                    self.sites[-1].starts_number = self.text[self.position - 2] in _BEFORE_NUMBER
        return self.since(start, first_site)

    def _parameter(self, quoting: Quoting, in_document: bool) -> None:
        """Read what follows `${`."""
        name = self.match(re.compile(_PARAMETER))
        if not name:
            raise Unsure("a `${` with no name after it")
        self.mark(name[2], Quoting.INLINE, Need.WORD, _NAME)
        if self.accept("["):
            self.evaluation.subscript(name[2], self._expression("[]", Quoting.INLINE))
        elif name[1] == "!":
            self.evaluation.indirection(name[2])
        sign = self.match(re.compile(r":?[-=?+]|[:#%/^,@*}]"))
        if not sign:
            raise Unsure("a `${…}` of an unknown form")
        if sign[0] == ":":
            self.evaluation.arithmetic(self._expression("{}", Quoting.OPERAND))
        elif sign[0] != "}":
            start, first_site = self.position, len(self.sites)
            is_pattern = sign[0][-1] not in "-=?+"
            self._operand(quoting is Quoting.DOUBLE, is_pattern, in_document)
            operand = self.since(start, first_site)
            if is_pattern and in_document:
                operand.restrict(Need.PLAIN, _PATTERN)
            elif sign[0][-1] == "=":
                self.evaluation.assignment(name[2], operand)
                if quoting is not Quoting.DOUBLE:
                    operand.restrict(Need.WORD, _SPLIT)

    def _operand(self, in_quotes: bool, is_pattern: bool, in_document: bool) -> None:
        """Read the word of `${name:-word}` or the pattern of `${name#pattern}`, and the `}`."""
        while (char := self._next(_NESTED_STOP)) != "}":
            if not char:
                raise Unsure("a `${` that is not closed")
            if not in_quotes:
                self._unquoted(char)
            elif char == "'":
                if not self.match(re.compile(r"""[^'"$`\\}\0]*+'""")):
                    raise Unsure("a `'` inside a quoted `${…}`, which shells read in different ways")
            elif char == '"' or is_pattern:
                self._unquoted(char)
            else:
                self._expanding(char, Quoting.DOUBLE, in_document=in_document)


def write_inline(sites: list[Site], text: str, why: str) -> None:
    """Have the values of the `sites` in `text` written into it, where their quoting is not known."""
    for site, before in zip(sites, text.split(MARK), strict=False):
        site.quoting, site.before = Quoting.INLINE, None
        site.restrict(Need.WORD, why)
        if re.search(r"(?<!\\)\$\w*+\Z", before):
            site.restrict(Need.NOTHING, _AFTER_DOLLAR)
