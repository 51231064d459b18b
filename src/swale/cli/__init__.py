"""The command line. It parses and renders; `swale.Client` and `swale.Daemon` do the work."""

import gc

INTERRUPTED = 130


def main() -> int:
    """Do what the process's arguments say, and give its exit code."""
    # A graph is a great many objects that all stay alive. At the default of 700 the collector would walk
    # them again and again while they are made.
    gc.set_threshold(50_000)
    try:
        from swale.cli.root import invoke

        return invoke()
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        # Spares the interpreter a last collection on its way out.
        gc.freeze()
