import pytest

from swale.errors import UserError
from swale.periods.eligibility import Status, Summary, eligible


@pytest.mark.parametrize(
    ("rerun", "selected", "left_alone"),
    [
        (None, {"queued", "running", "cancelled", "failed"}, 1),
        ("failed", {"failed"}, 29),
        ("missing", {"queued", "running", "cancelled"}, 3),
        ("all", {"queued", "running", "cancelled", "failed", "succeeded"}, 0),
    ],
)
def test_each_rerun_mode_selects_its_statuses(rerun, selected, left_alone):
    assert {status for status in Status if eligible(status, rerun)} == selected
    summary = Summary(total=31, succeeded=1, failed=2, cancelled=4, queued=8, running=16)
    assert summary.unselected(rerun) == left_alone


def test_an_unknown_rerun_mode_is_refused():
    with pytest.raises(UserError, match="use `failed`, `missing` or `all`"):
        eligible(Status.FAILED, "everything")
