import pytest

from support.command import Swale
from support.shop import open_shop
from support.site import site_of


@pytest.fixture(scope="session")
def shop_lab(tmp_path_factory):
    with open_shop(tmp_path_factory.mktemp("shop") / "store", days=5) as lab:
        yield lab


@pytest.fixture(scope="module")
def shop(shop_lab):
    """The shop's site, for tests that change nothing."""
    with site_of(shop_lab.client) as site:
        yield site


@pytest.fixture
def site(lab):
    with site_of(lab.client) as made:
        yield made


@pytest.fixture
def swale(tmp_path):
    with Swale(tmp_path) as made:
        yield made
