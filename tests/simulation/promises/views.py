"""What a client shows agrees with what the engines have in mind, and in the end nothing is left undone."""

import swale
from simulation.promises.inputs import is_there, needed_paths
from swale.periods.keys import sort_key

_FINAL = {"succeeded", "failed", "cancelled", "blocked", "skipped"}


class Views:
    def __init__(self, oracle):
        history = self._history = oracle.history
        self._records, self._seen = oracle.records, oracle.seen
        self._client = swale.Client(history.store, clock=history.clock)
        self._completed = set()

    def committed(self, commit):
        for path, (old, new) in commit["run"].items():
            if new is not None and new.settled is not None and (old is None or old.settled != new.settled):
                self._check_settled(new)
                if new.state == "complete":
                    self._completed.add(path)
        for name, (_, backfill) in commit["backfill"].items():
            if backfill is not None and backfill.state == "complete":
                self._check_complete(name, backfill)

    def acted(self, process):
        owned = list(process.engine.runs.owned.values())
        if not owned or process.lapsed or self._history.rng.random() > 0.15:
            return
        run = self._history.rng.choice(owned)
        self._seen["views compared"] += 1
        detail = self._client.runs.get(run.record.graph, run.record.partition)
        assert detail.state == run.record.state, f"{run.path} is shown as {detail.state}"
        for node in detail.nodes:
            task = run.state.tasks[node.name]
            # An engine looks at inputs and orphans a moment before or after the client does.
            unsure = task.gated and {node.state, task.status} == {"waiting", "ready"}
            assert unsure or node.state == task.status, (
                f"{run.path}/{node.name} is {task.status}, not {node.state}"
            )

    def _check_settled(self, run):
        self._seen[f"runs {run.state}"] += 1
        states = {node.name: node.state for node in self._client.runs.get(run.graph, run.partition).nodes}
        assert set(states.values()) <= _FINAL, f"{run.graph}/{run.partition} settles with {states}"
        complete = set(states.values()) <= {"succeeded", "skipped"}
        assert run.state in ("cancelled", "complete" if complete else "failed"), f"{run.state} with {states}"

    def _check_complete(self, name, backfill):
        self._seen["backfills completed"] += 1
        for piece in backfill.plan.slices():
            path = f"{backfill.graph}/{sort_key(piece.key)}"
            run = self._records.run(path)
            if backfill.options.rerun in (None, "all"):
                assert path in self._completed, f"backfill {name} is complete without {path}"
            if run is not None and (run.backfill, run.backfill_pass) == (name, backfill.pass_id):
                assert run.state == "complete", f"backfill {name} is complete, and leaves {path} {run.state}"

    def at_rest(self):
        records = self._records
        waiting = [run for run in records["run"].values() if run.settled is None]
        for run in waiting:
            self._check_waits_rightly(run)
        for name, backfill in records["backfill"].items():
            self._client.backfills.get(name)
            if backfill.state in ("queued", "active"):
                assert any(run.graph == backfill.graph for run in waiting), f"backfill {name} never ends"
        for process in self._history.processes:
            assert not process.stopped, f"engine {process.id} never stops"
            assert waiting or process.options.kind == "daemon", f"engine {process.id} never ends"
        assert records["engine"].keys() == {process.id for process in self._history.processes}
        held = [key for key in records["limit"] if not key.endswith("!")]
        assert not held, f"shares {held} are held with nothing to do"
        assert not records["arrival"], f"arrivals {[*records['arrival']]} are never used up"
        for graph in records["graph"]:
            self._client.why(graph)

    def _check_waits_rightly(self, run):
        records, name = self._records, f"{run.graph}/{run.partition}"
        self._seen["runs left waiting for inputs"] += 1
        nodes = self._client.runs.get(run.graph, run.partition).nodes
        held = [node for node in nodes if node.state not in _FINAL and node.reason.kind != "upstream"]
        assert held, f"{name} never settles"
        for node in held:
            assert node.reason.kind == "gate", f"{name}/{node.name} stays {node.state}: {node.reason.text}"
            entries = records.graph_of(run).by_name[node.name].inputs
            needed = [(needed_paths(records, run, entry), entry.asset) for entry in entries]
            assert any(
                paths is None or not all(is_there(records, path, asset) for path in paths)
                for paths, asset in needed
            ), f"{name}/{node.name} waits for inputs that are there"
