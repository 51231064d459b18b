"""A failed run is told of, and a letter leaves the store only once it has arrived."""

from collections import Counter


class Alerts:
    def __init__(self, oracle):
        self._records, self._seen, self._rng = oracle.records, oracle.seen, oracle.history.rng
        self._arrived = Counter()
        self._removed = Counter()
        self._failed = set()

    def send(self, letters):
        """Stands in for Apprise, and for a receiver that is sometimes down."""
        for index, (_, message) in enumerate(letters):
            if self._rng.random() < 0.2:
                yield index, "it is down"
            else:
                self._arrived[message] += 1
                self._seen["alerts"] += 1
                yield index, None

    def committed(self, commit):
        for key, (old, new) in commit["outbox"].items():
            if new is None:
                self._removed[old.message] += 1
                assert self._removed[old.message] <= self._arrived[old.message], f"letter {key} is dropped"
        for _, run in commit["run"].values():
            if run and run.state == "failed" and not run.backfill and self._records.graph_of(run).notify:
                self._failed.add(run.graph)

    def at_rest(self):
        for graph in self._failed:
            told = any(message.tone == "failure" and graph in message.title for message in self._arrived)
            assert told, f"nobody is told that {graph} has failed"
