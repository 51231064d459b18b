import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.lab import Lab

pytest_plugins = ["support.stores"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and each process that a test starts would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _own_default_store(tmp_path_factory, monkeypatch):
    """No test touches the store of whoever runs it."""
    monkeypatch.setenv("SWALE_STORE", str(tmp_path_factory.getbasetemp() / "default-store"))


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path / "store") as made:
        yield made


@pytest.fixture
def tmp_path_in_memory(tmp_path):
    """For a store that takes very many commits: on a RAM disk, where there is one."""
    if not os.access("/dev/shm", os.W_OK):
        yield tmp_path / "store"
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        yield Path(directory) / "store"
