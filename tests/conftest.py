import pytest
from hypothesis import HealthCheck, settings

from support.lab import Lab

pytest_plugins = ["support.stores"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_default_store(tmp_path_factory, monkeypatch):
    """No test touches the store of whoever runs it."""
    monkeypatch.setenv("SWALE_STORE", str(tmp_path_factory.getbasetemp() / "default-store"))


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path / "store") as made:
        yield made
