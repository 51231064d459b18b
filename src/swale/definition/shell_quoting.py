"""Values in a shell command. They travel in variables, so the shell never parses them.

No message here shows a value: it may be a secret.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from swale.definition.shell_sites import MARK, Need, Scan, Site
from swale.definition.templates import Template, parse_template
from swale.flow.references import Reference, Scope, Unresolved, as_text, resolve

VARIABLE_BYTES = 127 * 1024
"""Linux starts no program with a variable or an argument of 128 KiB."""
ENVIRONMENT_BYTES = 512 * 1024
"""Half of what macOS allows for all variables and arguments together."""

_RUNS_CODE = re.compile(r"[\[$`]|[<>]\(|SWALE_")
_PLAIN = "may hold only letters, digits and `_-.`"
_NEEDS: dict[Need, tuple[Callable[[str], object], str]] = {
    Need.INERT: (lambda text: not _RUNS_CODE.search(text), "may not hold `[`, `$` or other shell code"),
    Need.PLAIN: (re.compile(r"[A-Za-z0-9_.-]*").fullmatch, _PLAIN),
    Need.WORD: (re.compile(r"[A-Za-z0-9_.-]+").fullmatch, f"{_PLAIN}, and may not be empty"),
    Need.INTEGER: (re.compile(r"-?[0-9]+").fullmatch, "must be an integer"),
    Need.NOTHING: (lambda text: False, "cannot be used here"),
}
_OVERSIZED = (
    f"it is too large for the environment ({VARIABLE_BYTES // 1024} KiB a value, "
    f"{ENVIRONMENT_BYTES // 1024} KiB in all); read it from `SWALE_INPUTS_FILE`, or pass a file's path"
)


def render_shell(command: str, scope: Scope) -> tuple[str, dict[str, str]]:
    """The command to give to `sh -c`, and the variables that carry its values."""
    written = parse_template(command)
    template = written.with_raw_text(scope)
    if not template.references:
        return template.texts[0], {}
    # Raw text differs from run to run and may be large, so it stays out of the cache.
    template, scan = (_plan.__wrapped__ if written.raw else _plan)(template)
    values = _Values(scope)
    pieces = [values.write(*pair) for pair in zip(template.references, scan.sites, strict=True)]
    if scan.delimiters:
        _keep_documents_open(template, scan, pieces)
    return template.fill(pieces), values.variables


@lru_cache(maxsize=4096)
def _plan(template: Template) -> tuple[Template, Scan]:
    from swale.definition.shell_scanner import scan

    if any(MARK in text for text in template.texts):
        raise Unresolved("the command holds a NUL character, which no shell can be given; remove it")
    found = scan(MARK.join(template.texts))
    texts = [
        text if site.before is None else text[:-1] + site.before
        for text, site in zip(template.texts, found.sites, strict=False)
    ]
    return Template((*texts, template.texts[-1]), template.references), found


class _Values:
    """The values of one rendering. Each is resolved once, and has one variable."""

    def __init__(self, scope: Scope) -> None:
        self.variables: dict[str, str] = {}
        self._scope = scope
        self._texts: dict[str, str] = {}
        self._expansions: dict[str, str] = {}
        self._room = ENVIRONMENT_BYTES

    def write(self, reference: Reference, site: Site) -> str:
        """What stands for the reference at its site."""
        if reference.text not in self._texts:
            self._texts[reference.text] = as_text(resolve(reference, self._scope))
        text = self._texts[reference.text]
        if site.need:
            _require(reference, text, site.need, site.why)
        form: str = site.quoting.value
        if "{0}" not in form:
            return form.format(None, re.sub(r"\A(-?)0+(?=.)", r"\1", text) if site.starts_number else text)
        if reference.text not in self._expansions:
            self._expansions[reference.text] = self._carry(reference, text)
        return form.format(self._expansions[reference.text])

    def _carry(self, reference: Reference, text: str) -> str:
        try:
            size = len(text.encode(errors="surrogateescape"))
        except UnicodeEncodeError:
            raise Unresolved(f"the value of `{reference.text}` is not valid Unicode") from None
        if MARK in text:
            raise Unresolved(
                f"the value of `{reference.text}` holds a NUL character, which no command can be given; "
                "read it as JSON from `SWALE_INPUTS`, or encode it where it is made"
            )
        self._room -= size
        if self._room < 0:
            raise Unresolved(f"the value of `{reference.text}` cannot be passed: {_OVERSIZED}")
        chunks = [text]
        if size > VARIABLE_BYTES:
            _require(reference, text, Need.PLAIN, _OVERSIZED)
            chunks = [text[start : start + VARIABLE_BYTES] for start in range(0, size, VARIABLE_BYTES)]
        expansion = ""
        for chunk in chunks:
            name = f"SWALE_VALUE_{len(self.variables) + 1}"
            self.variables[name] = chunk
            expansion += f"${{{name}}}"
        return expansion


def _require(reference: Reference, text: str, need: Need, why: str) -> None:
    allows, rule = _NEEDS[need]
    if not allows(text):
        raise Unresolved(f"the value of `{reference.text}` {rule}: {why}")


def _keep_documents_open(template: Template, scan: Scan, pieces: list[str]) -> None:
    """Refuse a value that spells the end of a here-document, as the lines after it would be run."""
    lengths = set(map(len, scan.delimiters))

    def ends_document(line: str) -> bool:
        line = line.lstrip("\t")
        return line in scan.delimiters or (")" in line and any(line[:n] in scan.delimiters for n in lengths))

    index = 0
    lines = MARK.join(template.texts).split("\n"), template.fill(pieces).split("\n")
    for written, filled in zip(*lines, strict=True):
        if MARK in written and ends_document(filled) and not ends_document(written):
            raise Unresolved(
                f"the value of `{template.references[index].text}` would end the here-document; "
                "take the quotes off the delimiter, or choose another one"
            )
        index += written.count(MARK)
