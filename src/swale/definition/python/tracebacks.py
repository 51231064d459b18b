"""Exceptions of the user's code, told with the user's own frames."""

import os
from traceback import FrameSummary, StackSummary, TracebackException

from swale.definition.python.project import SWALE, is_library

_INNERMOST_FRAMES = 4


class Trace:
    """An exception and those chained to it, without the frames of swale and of libraries."""

    def __init__(self, error: BaseException) -> None:
        self._whole = TracebackException.from_exception(error, compact=True)
        pending = [self._whole]
        while pending:
            link = pending.pop()
            link.stack = _own(link.stack)
            pending += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
        self.frames: list[FrameSummary] = self._whole.stack
        if isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
            # The file never ran, so no frame is in it.
            self.frames = [*self.frames, FrameSummary(error.filename, error.lineno, "<module>")]
        message = (error.msg if isinstance(error, SyntaxError) else str(self._whole)).strip()
        self.headline = f"{type(error).__name__}: {message}" if message else type(error).__name__

    def where(self) -> str:
        """The innermost frames, two lines each, to follow a line that says what happened."""
        return "".join(
            f'\n  File "{frame.filename}", line {frame.lineno}, in {frame.name}'
            + (f"\n    {frame.line}" if frame.line else "")
            for frame in self.frames[-_INNERMOST_FRAMES:]
        )

    def whole(self) -> str:
        """All of it, as Python prints a traceback."""
        return "".join(self._whole.format())


def _own(stack: StackSummary) -> StackSummary:
    """The user's frames. A project that is installed looks like a library, so then all but swale's stay."""
    foreign = [frame for frame in stack if not frame.filename.startswith((SWALE, "<frozen "))]
    # A compiled extension reports the relative path of a source file that is not there.
    located = [f for f in foreign if f.filename.startswith("<") or os.path.exists(f.filename)]
    return StackSummary.from_list([frame for frame in located if not is_library(frame.filename)] or foreign)
