import os
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest


class Site:
    """A folder in which `swale` processes are started, all marked so that their descendants can be found."""

    def __init__(self, folder):
        self.folder = folder
        self.store = str(folder / "store")
        self._mark = uuid.uuid4().hex
        self._started = []

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def read(self, name):
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text()
        return ""

    def start(self, *arguments, before=(), **options):
        """Its stdout and stderr go to the file `process.log`."""
        log = f"process-{len(self._started)}.log"
        with open(self.folder / log, "w") as output:
            process = subprocess.Popen(
                [*before, sys.executable, "-m", "swale", *arguments],
                cwd=self.folder,
                env={**os.environ, "SWALE_STORE": self.store, "SITE_MARK": self._mark},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        process.log = log
        self._started.append(process)
        return process

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        return process.wait(), self.read(process.log)

    def processes(self):
        """The command line of each live process that descends from one started here, by pid."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._mark.encode() in (entry / "environ").read_bytes():
                    found[int(entry.name)] = (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode()
        return found

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()


@pytest.fixture
def site(tmp_path):
    if sys.platform != "linux":
        pytest.skip("it looks for processes in /proc")
    made = Site(tmp_path)
    yield made
    made.close()


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 8 MB."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
