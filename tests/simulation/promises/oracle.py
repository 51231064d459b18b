"""Hands all that happens to the promises that it concerns. One that is broken raises `AssertionError`."""

from collections import Counter

from simulation.promises.acknowledgements import Acknowledgements
from simulation.promises.alerts import Alerts
from simulation.promises.indexes import Indexes
from simulation.promises.inputs import Arrivals
from simulation.promises.limits import Limits
from simulation.promises.occurrences import Occurrences
from simulation.promises.ownership import Ownership
from simulation.promises.records import Records
from simulation.promises.requests import Requests
from simulation.promises.starts import Starts
from simulation.promises.successes import Successes
from simulation.promises.views import Views

_PROMISES = (
    Ownership,
    Successes,
    Starts,
    Limits,
    Occurrences,
    Requests,
    Indexes,
    Acknowledgements,
    Arrivals,
    Views,
)


class Oracle:
    def __init__(self, history):
        self.history, self.records = history, Records()
        self.seen = Counter()
        """How often each kind of thing has happened, to show that a history gets somewhere."""
        self.alerts = Alerts(self)
        promises = [*(kind(self) for kind in _PROMISES), self.alerts]
        self._committed = _telling(promises, "committed")
        for event in "starts", "ended", "plans", "acknowledged", "reported", "acted", "at_rest":
            setattr(self, event, _telling(promises, event))

    def committed(self, batch, process):
        self.seen["commits"] += 1
        self._committed(self.records.apply(batch, process))


def _telling(promises, event):
    listeners = [getattr(promise, event) for promise in promises if hasattr(promise, event)]

    def tell(*what):
        for listener in listeners:
            listener(*what)

    return tell
