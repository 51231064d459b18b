"""The system's Chromium, driven by Playwright and kept off the network."""

import os
import shutil
from contextlib import contextmanager

from support.services import MissingProgram

_NAMES = "chromium", "chromium-browser", "google-chrome"
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium():
    """The program that `SWALE_CHROMIUM` names, or else the first that is on PATH."""
    names = [os.environ["SWALE_CHROMIUM"]] if os.environ.get("SWALE_CHROMIUM") else _NAMES
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise MissingProgram("Chromium is not installed; .ci/install-services installs it, or set SWALE_CHROMIUM")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = find_chromium()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser
