import pytest

from support.attempts import Bench
from support.projects import Project, Workers


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        yield bench


@pytest.fixture
def workers(tmp_path):
    with Workers(tmp_path) as bench:
        yield bench


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
