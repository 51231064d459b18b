"""Each request is answered once, in the commit that applies it."""

from swale.periods.keys import sort_key
from swale.store.orders import Cancel, Complete, Rerun, Start


class Requests:
    def __init__(self, oracle):
        self._records, self._seen = oracle.records, oracle.seen
        self._answered = set()

    def committed(self, commit):
        taken = {name: old for name, (old, new) in commit["request"].items() if new is None}
        answers = {name: new for name, (_, new) in commit["answer"].items() if new is not None}
        assert taken.keys() == answers.keys(), f"requests {[*taken]} are taken, and {[*answers]} answered"
        for name, request in taken.items():
            assert name not in self._answered, f"request {name} is answered twice"
            self._answered.add(name)
            self._seen["requests"] += 1
            assert not answers[name].text.startswith("task "), f"{request} is half applied: {answers[name]}"
            if not answers[name].refused:
                self._check_effect(commit, request)

    def _check_effect(self, commit, request):
        if isinstance(request, Cancel):
            run = self._records.run(f"{request.graph}/{sort_key(request.partition)}")
            assert run.state == "cancelled", f"{request} leaves its run {run.state}"
        elif isinstance(request, Rerun) and request.node is not None:
            key = f"{request.graph}/{sort_key(request.partition)}/{request.node}"
            assert key in commit["node"], f"{request} leaves its node as it was"
        elif isinstance(request, Start):
            for partition in request.partitions:
                assert self._records.run(f"{request.graph}/{sort_key(partition)}"), f"{request} leaves no run"

    def at_rest(self):
        for request in self._records["request"].values():
            # A firing waits for a run under --select, which may in turn wait for its inputs.
            assert isinstance(request, Complete), f"{request} is never answered"
            run = self._records.run(f"{request.graph}/{sort_key(request.partition)}")
            assert run.select and run.owner, f"{request} is never answered"
