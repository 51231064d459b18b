import pytest

from support.command import Swale, shell


@pytest.fixture
def swale(tmp_path):
    with Swale(tmp_path) as made:
        yield made


@pytest.fixture
def local(swale):
    """Two nodes in a chain. The first fails while the file `broken` exists, saying what that holds."""
    return swale.define(
        shell("first", "if [ -e broken ]; then cat broken >&2; exit 4; fi; echo '{\"rows\": 3}'"),
        shell("second", "echo {{ upstream.first.rows }}", consumes=["first"]),
        name="local",
    )
