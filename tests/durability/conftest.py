import os
import subprocess
import sys

import pytest

from support.command import Swale


@pytest.fixture
def site(tmp_path):
    if sys.platform != "linux":
        pytest.skip("it looks for processes in /proc")
    with Swale(tmp_path) as made:
        yield made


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
