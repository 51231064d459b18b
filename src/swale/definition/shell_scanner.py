"""Finds how each reference in a shell command is quoted, by reading the command as the shell will.

It follows as much of the grammar as decides where quotes, substitutions and here-documents end.
"""

import re
from typing import NamedTuple

from swale.definition.shell_evaluation import ASSIGNMENT
from swale.definition.shell_sites import MARK, Need, Quoting, Scan, Site, Word
from swale.definition.shell_words import Unsure, WordReader, write_inline

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+")
_OPERATOR = re.compile(
    r"[0-9]*+(<<<|<<-|<<|<&|>&|<>|>>|>\||[<>](?!\())|(&>>?|;;&|;;|;&|&&|\|\||\|&|\(\(|[;&|()\n]|\Z)"
)
_DELIMITER = r"""[ \t]*+((?:[^ \t\n;&|<>()'"\\`\0]++|\\[^\n\0]|'[^'\n\0]*+'|"[^"\n\\`\0]*+")++)"""
_ENDS_LIST = frozenset({"", ")", ";;", ";&", ";;&"})
_BEFORE_COMMAND = frozenset({"!", "{", "if", "then", "elif", "else", "while", "until", "do", "time"})
_AFTER_COMMAND = frozenset({"}", "fi", "done"})

_QUOTED_DOCUMENT = "it stands in a quoted here-document; take the quotes off the delimiter"
_DUPLICATION = "bash expands the word after `>&` twice; write `> … 2>&1`"


class _Document(NamedTuple):
    """A here-document whose body starts on the next line."""

    delimiter: str
    quoted: bool
    strips_tabs: bool


def scan(text: str) -> Scan:
    """The sites of the marks in `text`. If any of it cannot be followed, no site's quoting is trusted."""
    scanner = _Scanner(text)
    sites = scanner.reader.sites
    try:
        if end := scanner.commands():
            raise Unsure(f"a `{end}` that closes nothing")
    except Unsure as unsure:
        sites += [Site(Quoting.INLINE, 0) for _ in range(text.count(MARK) - len(sites))]
        why = f"the command has {unsure}, so its quoting cannot be followed; mend that, or pass it in `env`"
        write_inline(sites, text, why)
        scanner.delimiters.update(map(_unquote, re.findall("<<-?" + _DELIMITER, text)))
    scanner.reader.evaluation.finish()
    return Scan(sites, frozenset(scanner.delimiters))


def _unquote(delimiter: str) -> str:
    return re.sub(r"""\\(.)|'([^']*)'|"([^"]*)\"""", r"\1\2\3", delimiter)


class _Scanner:
    """Reads commands. A token is a `Word`, or an operator as a string, which is empty at the end."""

    def __init__(self, text: str) -> None:
        self.reader = WordReader(text, self._substitution)
        self.delimiters: set[str] = set()
        self._documents: list[_Document] = []

    def commands(self) -> str:
        """Read a list of commands, and give the token that ends it."""
        reader = self.reader
        reader.nest(+1)
        words: list[Word] = []
        assignable = True
        while True:
            token = self._token(assignable=assignable)
            if isinstance(token, Word):
                is_keyword = not words or (token.text == "do" and len(words) == 2 and words[0].text == "for")
                if is_keyword and token.text == "esac":
                    token = token.text
                elif is_keyword and self._compound(token.text):
                    words, assignable = [], True
                    continue
                else:
                    words.append(token)
                    assignable = assignable and ASSIGNMENT.match(token.text) is not None
                    if token.text == "in" and len(words) > 3 and words[-3].text == "case" and reader.depth:
                        raise Unsure("a `case` in an unusual place")
                    continue
            if "<" in token or ">" in token:
                self._redirection(token)
                continue
            reader.evaluation.command(words)
            words, assignable = [], True
            if token == "((":
                reader.arithmetic()
            elif token == "(":
                self._parenthesised()
            elif token in _ENDS_LIST or token == "esac":
                reader.nest(-1)
                return token

    def _parenthesised(self) -> None:
        if self.commands() != ")":
            raise Unsure("a `(` that is not closed")

    def _substitution(self) -> None:
        outer, self._documents = self._documents, []
        text, start = self.reader.text, self.reader.position
        self._parenthesised()
        if self._documents or (outer and text.find("\n", start, self.reader.position) >= 0):
            raise Unsure("a here-document that crosses the bounds of a `$(…)`")
        self._documents = outer

    def _compound(self, keyword: str) -> bool:
        """Read what a reserved word brings with it. False if it is not one."""
        if keyword == "case":
            self._case()
        elif keyword == "[[":
            self._test()
        elif keyword == "function":
            self._word(keyword)
        else:
            return keyword in _BEFORE_COMMAND or keyword in _AFTER_COMMAND
        return True

    def _case(self) -> None:
        self._word("case")
        if _spelling(self._token_on_any_line()) != "in":
            raise Unsure("a `case` with no `in`")
        while _spelling(token := self._token_on_any_line()) != "esac":
            # The first `(` is optional, and any other opens an extended pattern.
            level = 0 if token == "(" else 1
            while level := level + (token == "(") - (token == ")"):
                if isinstance(token, str) and token not in ("(", "|", ")"):
                    raise Unsure("a `case` pattern that is not closed")
                token = self._token()
            end = self.commands()
            if end == "esac":
                return
            if not end.startswith(";"):
                raise Unsure("a `case` with no `esac`")

    def _test(self) -> None:
        words = []
        while _spelling(token := self._token(comments=False)) != "]]":
            if isinstance(token, Word):
                words.append(token)
            elif token in ("", ";", "<<", "<<-"):
                raise Unsure("a `[[` that is not closed")
        self.reader.evaluation.test(words)

    def _redirection(self, operator: str) -> None:
        reader = self.reader
        if operator not in ("<<", "<<-"):
            target = self._word(operator)
            if operator == ">&":
                target.restrict(Need.PLAIN, _DUPLICATION)
            return
        written = reader.match(re.compile(_DELIMITER + r"(?![^ \t\n;&|<>)])"))
        if not written or re.search(r"""\$['"{\[(]""", written[1]):
            raise Unsure("an unusual here-document delimiter")
        delimiter = _unquote(written[1])
        self.delimiters.add(delimiter)
        self._documents.append(_Document(delimiter, delimiter != written[1], operator == "<<-"))

    def _document(self, document: _Document) -> None:
        reader = self.reader
        start = end = reader.position
        lines = re.compile(r"([^\n]*+)\n?" if document.quoted else r"(?s)((?:[^\n\\]++|\\.?)*+)\n?")
        while (written := reader.match(lines)) and written[0]:
            line = written[1].replace("\\\n", "")
            line = line.lstrip("\t") if document.strips_tabs else line
            if line == document.delimiter and "\n" not in written[1]:
                break
            # In a substitution, bash alone ends the body at `EOF)`.
            closes = reader.depth and ")" in line and line.startswith(document.delimiter)
            if closes or line == document.delimiter:
                raise Unsure("a here-document whose last line is not just its delimiter")
            end = reader.position
        if document.quoted:
            reader.mark(reader.text[start:end], Quoting.INLINE, Need.PLAIN, _QUOTED_DOCUMENT)
        else:
            reader.within(reader.text[start:end], lambda: reader.quoted(""))

    def _word(self, after: str) -> Word:
        token = self._token()
        if isinstance(token, str):
            raise Unsure(f"no word after `{after}`")
        return token

    def _token_on_any_line(self, array: str | None = None) -> Word | str:
        while (token := self._token(array)) == "\n":
            pass
        return token

    def _token(
        self, array: str | None = None, *, assignable: bool = False, comments: bool = True
    ) -> Word | str:
        reader = self.reader
        reader.match(_BLANKS)
        if reader.text.startswith("#", reader.position):
            self._comment(comments)
        found = reader.match(_OPERATOR)
        if not found:
            start, first_site = reader.position, len(reader.sites)
            word = reader.word(array, assignable=assignable)
            assignment = word.text.endswith("=") and ASSIGNMENT.fullmatch(word.text)
            if assignment and reader.accept("("):
                self._array(assignment[1])
                return reader.since(start, first_site)
            return word
        operator = found[1] or found[2]
        if operator == "\n":
            documents, self._documents = self._documents, []
            for document in documents:
                self._document(document)
        elif reader.text.startswith("\\\n", reader.position):
            reader.match(re.compile(r"(?:\\\n)++"))
            joined = _OPERATOR.match(operator + reader.text[reader.position : reader.position + 1])
            if not joined or joined.end() > len(operator):
                raise Unsure("a line break inside an operator")
        return operator

    def _comment(self, expected: bool) -> None:
        reader = self.reader
        # In a regular expression or an extended pattern, this `#` would be an ordinary character.
        before = reader.text[max(reader.position - 2, 0) : reader.position]
        if not expected or (before.endswith(("(", "|", ")")) and before != "$("):
            raise Unsure("a `#` that may not start a comment")
        comment = reader.match(re.compile(r"[^\n]*"))
        assert comment is not None
        reader.mark(comment[0], Quoting.COMMENT)

    def _array(self, name: str) -> None:
        self.reader.nest(+1)
        self.reader.evaluation.array(name)
        while (token := self._token_on_any_line(name)) != ")":
            if isinstance(token, str):
                raise Unsure("an array that is not closed")
        self.reader.nest(-1)


def _spelling(token: Word | str) -> str:
    return token.text if isinstance(token, Word) else token
