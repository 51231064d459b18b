"""swale's errors as exceptions of a program that uses it."""

import pickle

import pytest

import swale
from swale import backfill, flow
from swale.errors import MissingExtra


def lack_extra():
    raise MissingExtra("a table", "tables")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: swale.load_str("[graph]"),
        lambda: flow.TaskGraph([flow.Task("a", ["a"])]),
        lambda: backfill.plan("9999-12-31", "9999-12-31"),
        lambda: swale.Dag().add_node("a", lambda: object()).execute(),
        lack_extra,
    ],
)
def test_an_error_reaches_another_process_whole(mistake):
    with pytest.raises(swale.SwaleError) as raised:
        mistake()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy)) == (raised.type, str(raised.value))
    assert repr(vars(copy)) == repr(vars(raised.value))
