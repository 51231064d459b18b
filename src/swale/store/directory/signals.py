"""The change signal on one host: each watcher sleeps on a named pipe, and a commit writes to them all."""

import errno
import os
import threading
from collections.abc import Callable
from contextlib import suppress


class Watcher:
    """A thread that calls `changed` whenever its pipe is written to."""

    def __init__(self, folder: str, changed: Callable[[], None]) -> None:
        os.makedirs(folder, 0o700, exist_ok=True)
        name = os.urandom(8).hex()
        self._path = f"{folder}/{name}"
        self._changed = changed
        self._stopped = False
        # A pipe that nobody reads is taken for a dead watcher's, so it is hidden until it is open.
        hidden = f"{folder}/.{name}"
        os.mkfifo(hidden, 0o600)
        self._pipe = os.open(hidden, os.O_RDWR)
        os.rename(hidden, self._path)
        self._closing = threading.Lock()
        self._thread = threading.Thread(target=self._listen, name="swale-watch", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """End the thread and remove the pipe."""
        with self._closing:
            self._stopped = True
            with suppress(OSError):
                os.unlink(self._path)
            os.set_blocking(self._pipe, False)
            with suppress(BlockingIOError):
                os.write(self._pipe, b"!")
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _listen(self) -> None:
        with suppress(BlockingIOError):
            while os.read(self._pipe, 65536) and not self._stopped:
                self._changed()
        with self._closing:
            os.close(self._pipe)


def wake_watchers(folder: str) -> None:
    """Wake every watcher, and remove the pipes of those that died. The commit stands whatever happens."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if not name.startswith("."):
                with suppress(OSError):
                    _wake(f"{folder}/{name}")


def _wake(path: str) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:
            os.unlink(path)
        return
    try:
        os.write(pipe, b"!")
    finally:
        os.close(pipe)
