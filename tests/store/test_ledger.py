import pytest

from swale.store.interface import Batch
from swale.store.ledger import Ledger


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("page", [1, 2, 3, 4, 5])
def test_rows_come_once_each_whatever_the_size_of_a_page(tmp_path, opened, page, reverse):
    names = [f"k/{number}" for number in range(4)]
    store = opened(str(tmp_path / "store"))
    store.commit(Batch(writes=dict.fromkeys(names, b"1")))
    rows = Ledger(store).rows("k/", reverse=reverse, page=page)
    assert [key for key, _ in rows] == sorted(names, reverse=reverse)
