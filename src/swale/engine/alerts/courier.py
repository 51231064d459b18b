"""Sending through Apprise, in a process of its own.

Apprise and its plug-ins take more memory than all the rest of a daemon, and a thread that hangs in one of
them could not be ended. So each round of letters gets a short-lived child, which is handed the URLs on its
standard input and answers with a line for each.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from swale.store.alerts import Message

SECONDS = 30
"""How long a child lives at most."""

_Result = tuple[int, str | None]


def send(letters: Sequence[tuple[str, Message]]) -> Iterator[_Result]:
    """Send each message to its URL, all at once. Yields each index with its error, which is not masked."""
    left = set(range(len(letters)))
    try:
        # In a session of its own, so that a Ctrl-C which stops the engine does not cut a request short.
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as child:
            assert child.stdin is not None and child.stdout is not None
            child.stdin.write(msgspec.json.encode(letters) + b"\n")
            child.stdin.flush()
            for line in child.stdout:
                try:
                    index, error = msgspec.json.decode(line, type=_Result)
                except msgspec.DecodeError, UnicodeDecodeError:
                    # It was cut short, or is what the interpreter printed as it started.
                    continue
                left.discard(index)
                yield index, error
        timed_out = child.returncode == -signal.SIGALRM
        rest = f"no answer within {SECONDS}s" if timed_out else f"its sender exited with {child.returncode}"
    except OSError as failure:
        rest = f"its sender could not be run: {failure.strerror}"
    for index in sorted(left):
        yield index, rest


def _notify(url: str, message: Message) -> str | None:
    import apprise

    asset = apprise.AppriseAsset(async_mode=False, interpret_escapes=False, interpret_emojis=False)
    services = apprise.Apprise(asset=asset)
    if not services.add(url):
        return "Apprise does not accept the URL"
    if len(services) > 1:
        return "it holds several URLs: give each its own entry in `notify`"
    # With no format named, Apprise would pass the text on as the service's own markup.
    result = services.notify(message.body, message.title, message.tone, apprise.NotifyFormat.TEXT)
    return None if result else " ".join(entry.message for entry in result.logs()) or "it was refused"


def _main(seconds: int) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(seconds)
    letters = msgspec.json.decode(sys.stdin.buffer.readline(), type=list[tuple[str, Message]])
    answers = os.dup(1)
    os.dup2(2, 1)
    answering = threading.Lock()

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    def answer(index: int) -> None:
        try:
            error = _notify(*letters[index])
        except Exception as failure:
            error = f"Apprise raised {failure!r}"
        with answering, suppress(OSError):
            os.write(answers, b"\n%b\n" % msgspec.json.encode((index, error)))

    threading.Thread(target=end_with_parent, daemon=True).start()
    threads = [threading.Thread(target=answer, args=(index,)) for index in range(len(letters))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    os._exit(0)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
