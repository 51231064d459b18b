"""Other processes on a store, and waiting for what they do."""

import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress

from swale.store import leases

_PRELUDE = """
import os, sys, time
from swale.errors import *
from swale.store import leases
from swale.store.interface import *
from swale.store.opening import open_store
leases.LEASE_SECONDS, leases.RENEW_SECONDS = {lease}, {renew}
url = sys.argv[1]
"""


class Child:
    """A context manager for a Python process that runs `code`, with `url` set and this process's leases."""

    def __init__(self, url, code, env=None):
        prelude = _PRELUDE.format(lease=leases.LEASE_SECONDS, renew=leases.RENEW_SECONDS)
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", prelude + textwrap.dedent(code), url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=env,
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.stdout.close()

    def hear(self):
        return self.process.stdout.readline().strip()

    def tell(self, line=""):
        print(line, file=self.process.stdin, flush=True)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


def eventually(condition, seconds=60, *, what="the condition", pause=0.02):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def shorten_leases(monkeypatch, seconds=3.0):
    monkeypatch.setattr(leases, "LEASE_SECONDS", seconds)
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.25)


def ignore(seconds):
    """A `renewed` for a test that does not look at the lease."""
