import resource
import subprocess
import sys

import pytest

from swale.limits import MIB


@pytest.fixture
def swale(tmp_path):
    """Runs the real command on a definition, with caps on each process's memory and processor time."""

    def run(command, text, *, name="g.toml", megabytes=600, seconds=30):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
            if sys.platform == "linux":
                resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MIB, megabytes * MIB))

        (tmp_path / name).write_text(text)
        store = ["--store", "store"] if command == "run" else []
        ended = subprocess.run(
            [sys.executable, "-m", "swale", command, name, *store],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=cap,
        )
        assert "Traceback" not in ended.stdout
        return ended.returncode, ended.stdout

    return run
