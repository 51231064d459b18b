"""The condition language of `when`. Text is parsed into closures, and never given to `eval`."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from swale import limits
from swale.flow.references import (
    BadSyntax,
    Reference,
    Scope,
    Unresolved,
    as_text,
    excerpt,
    kind_of,
    parse_reference,
    resolve,
)

_TOKEN = r"""(?xs) \s*+ (?:
    (?P<number> -?[0-9]++ (?:\.[0-9]++)? (?:[eE][-+]?[0-9]++)? (?![\w.]) )
  | (?P<string> "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' )
  | (?P<braced> \{\{ .*? \}\} )
  | (?P<word>   \w[\w.-]*+ )
  | (?P<sign>   [=!<>]= | && | \|\| | \{\{ | . )
  | (?P<end>    \Z ) )"""
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'", "{": "{"}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ADVICE = {
    "=": "write `==`",
    "is": "write `==` or `!=`",
    "&&": "write `and`",
    "||": "write `or`",
    "!": "write `not`",
    '"': "the string is not closed",
    "'": "the string is not closed",
    "{{": "it is not closed",
}

_Evaluate = Callable[[Scope], Any]


class Condition(msgspec.Struct, frozen=True):
    """A parsed condition, and the references in it, in order."""

    text: str
    references: tuple[Reference, ...]
    _evaluate: _Evaluate

    def holds(self, scope: Scope) -> bool:
        """Whether it is true. Raises `Unresolved` for an absent value or one of the wrong type."""
        return bool(self._evaluate(scope))


@lru_cache(maxsize=4096)
def parse_condition(text: str) -> Condition:
    """The condition that `text` spells. `BadSyntax` gives the column of a mistake, counted from 1."""
    parser = _Parser(text)
    evaluate = parser.whole()
    return Condition(text, tuple(parser.references), evaluate)


class _Token(NamedTuple):
    kind: str
    text: str
    start: int

    def fault(self, problem: str) -> BadSyntax:
        return BadSyntax(f"at column {self.start + 1}: {problem}")


class _Term(NamedTuple):
    """A part of a condition, with its text for messages."""

    evaluate: _Evaluate
    text: str


def _tokens(text: str) -> Iterator[_Token]:
    for match in re.finditer(_TOKEN, text):
        kind = str(match.lastgroup)
        yield _Token(kind, match[kind], match.start(kind))


class _Parser:
    """Recursive descent. Only brackets recurse, and no deeper than the nesting limit."""

    def __init__(self, text: str) -> None:
        self.references: list[Reference] = []
        self._text = text
        self._tokens = _tokens(text)
        self._next = next(self._tokens)
        self._depth = 0

    def whole(self) -> _Evaluate:
        term = self._alternatives()
        if self._next.kind != "end":
            raise self._unexpected("a comparison, `and`, `or` or the end")
        return _any_of([[term]])

    def _alternatives(self) -> _Term:
        start = self._next.start
        groups = [[self._test()]]
        while self._next.text in ("and", "or"):
            if self._take().text == "or":
                groups.append([])
            groups[-1].append(self._test())
        if len(groups) == len(groups[0]) == 1:
            return groups[0][0]
        return self._term(_any_of(groups), start)

    def _test(self) -> _Term:
        start = self._next.start
        negations = 0
        while self._accept("not"):
            negations += 1
        first = self._operand()
        chain = []
        while sign := self._comparison():
            chain.append((sign, self._operand()))
        term = self._term(_chained(first, chain), start) if chain else first
        if not negations:
            return term
        odd = negations % 2 == 1
        return self._term(lambda scope: _truth(term.evaluate(scope), term.text) != odd, start)

    def _comparison(self) -> str | None:
        if self._accept("not"):
            self._expect("in")
            return "not in"
        if self._next.text in ("==", "!=", "in") or self._next.text in _ORDERINGS:
            return self._take().text
        return None

    def _operand(self) -> _Term:
        token = self._next
        if token.text not in ("(", "["):
            return self._term(self._atom(), token.start)
        self._depth += 1
        if self._depth > limits.NESTING:
            raise token.fault(f"brackets are nested deeper than the limit of {limits.NESTING}")
        closer = ")" if self._take().text == "(" else "]"
        terms = []
        is_list = closer == "]"
        while not (is_list and self._next.text == closer):
            terms.append(self._alternatives())
            if not self._accept(","):
                break
            is_list = True
        self._expect(closer)
        self._depth -= 1
        if not is_list:
            return terms[0]
        return self._term(lambda scope: [term.evaluate(scope) for term in terms], token.start)

    def _atom(self) -> _Evaluate:
        token = self._next
        if token.kind in ("sign", "end") or token.text in ("and", "or", "not", "in"):
            raise self._unexpected("a value")
        self._take()
        value: Any
        if token.text in _CONSTANTS:
            value = _CONSTANTS[token.text]
        elif token.kind == "number":
            value = _number(token)
        elif token.kind != "string":
            reference = self._reference(token, token.text[2:-2] if token.kind == "braced" else token.text)
            return lambda scope: resolve(reference, scope)
        elif "{{" not in token.text:
            value = _string(token)
        elif quoted := re.fullmatch(r"\{\{([^{}]*)\}\}", token.text[1:-1]):
            reference = self._reference(token, quoted[1])
            return lambda scope: as_text(resolve(reference, scope))
        else:
            raise token.fault(r"a string holds one reference alone, or none; write `{\{` for the braces")
        return lambda scope: value

    def _reference(self, token: _Token, text: str) -> Reference:
        try:
            reference = parse_reference(text)
        except BadSyntax as error:
            advised = token.kind != "word" or ";" in str(error)
            raise token.fault(str(error) if advised else f"{error}; put a string in quotes") from None
        self.references.append(reference)
        return reference

    def _term(self, evaluate: _Evaluate, start: int) -> _Term:
        return _Term(evaluate, self._text[start : min(self._next.start, start + 100)].rstrip())

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens)
        return token

    def _accept(self, text: str) -> bool:
        found = self._next.text == text
        if found:
            self._take()
        return found

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._unexpected(f"`{text}`")

    def _unexpected(self, wanted: str) -> BadSyntax:
        token = self._next
        found = "the end" if token.kind == "end" else f"`{excerpt(token.text)}`"
        advice = f"; {_ADVICE[token.text]}" if token.text in _ADVICE else ""
        return token.fault(f"expected {wanted}, found {found}{advice}")


def _number(token: _Token) -> int | float:
    if len(token.text) > 300 or math.isinf(float(token.text)):
        raise token.fault(f"the number `{excerpt(token.text)}` is too large")
    return int(token.text) if token.text.lstrip("-").isdigit() else float(token.text)


def _string(token: _Token) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match[1] not in _ESCAPES:
            raise token.fault(f"`{excerpt(match[0])}` is not an escape; write `\\\\` for a backslash")
        return _ESCAPES[match[1]]

    return re.sub(r"(?s)\\(.)", unescape, token.text[1:-1])


def _any_of(groups: list[list[_Term]]) -> _Evaluate:
    def evaluate(scope: Scope) -> bool:
        for group in groups:
            for term in group:
                if not _truth(term.evaluate(scope), term.text):
                    break
            else:
                return True
        return False

    return evaluate


def _chained(first: _Term, chain: list[tuple[str, _Term]]) -> _Evaluate:
    def evaluate(scope: Scope) -> bool:
        left, left_value = first, first.evaluate(scope)
        for sign, right in chain:
            right_value = right.evaluate(scope)
            result = _compare(left_value, sign, right_value)
            if result is None:
                raise Unresolved(
                    f"`{sign}` cannot compare `{excerpt(left.text)}`, which is {kind_of(left_value)}, "
                    f"with `{excerpt(right.text)}`, which is {_describe(right_value)}"
                )
            if not result:
                return False
            left, left_value = right, right_value
        return True

    return evaluate


def _truth(value: Any, text: str) -> bool:
    # The text "false", from a variable or a program, must not count as true.
    if kind_of(value) == "a string":
        raise Unresolved(f"`{excerpt(text)}` is a string, not true or false; compare it with `==` or `!=`")
    return bool(value)


def _compare(left: Any, sign: str, right: Any) -> bool | None:
    """The result, or None where the types do not fit: `partition == 20260915` is a mistake, not false."""
    if sign in _ORDERINGS:
        kinds = {kind_of(left), kind_of(right)}
        if kinds == {"a string"}:
            left, right = as_text(left), as_text(right)
        elif kinds != {"a number"}:
            return None
        return bool(_ORDERINGS[sign](left, right))
    found = _contains([right] if sign in ("==", "!=") else right, left)
    return None if found is None else found == (sign in ("==", "in"))


def _contains(whole: Any, part: Any) -> bool | None:
    kind = kind_of(part)
    if kind_of(whole) == "an array":
        kinds = set(map(kind_of, whole)) - {"null"}
        if part is not None and kinds and kind not in kinds:
            return None
        return any(_equal(part, member) for member in whole)
    if kind == "a string" and kind_of(whole) in ("a string", "an object"):
        return as_text(part) in (whole if isinstance(whole, dict) else as_text(whole))
    return None


def _equal(left: Any, right: Any) -> bool:
    """Equality of JSON values. Python's own takes `true` for 1."""
    pairs = [(left, right)]
    while pairs:
        left, right = pairs.pop()
        kind = kind_of(left)
        if kind != kind_of(right):
            return False
        if kind == "an array" and len(left) == len(right):
            pairs.extend(zip(left, right, strict=True))
        elif kind == "an object" and left.keys() == right.keys():
            pairs.extend((left[key], right[key]) for key in left)
        elif as_text(left) != as_text(right) if kind == "a string" else left != right:
            return False
    return True


def _describe(value: Any) -> str:
    kind = kind_of(value)
    return f"{kind} that starts with {kind_of(value[0])}" if kind == "an array" and value else kind
