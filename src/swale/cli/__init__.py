"""The command line. It parses and renders; `swale.Client` and `swale.Daemon` do the work."""

import atexit
import gc
import os
import sys
from contextlib import suppress

INTERRUPTED = 130


def main() -> int:
    """Do what the process's arguments say, and give its exit code."""
    # A graph is a great many objects that all stay alive. At the default of 700 the collector would walk
    # them again and again while they are made.
    gc.set_threshold(50_000)
    codes: list[int] = []
    atexit.register(_leave, codes)
    try:
        from swale.cli.root import invoke

        codes.append(invoke())
    except KeyboardInterrupt:
        codes.append(INTERRUPTED)
    return codes[0]


def _leave(codes: list[int]) -> None:
    """Once all threads and other exit handlers are done, spare the interpreter taking each object apart."""
    for code in codes:
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()
        os._exit(code)
