"""An attempt starts only after its commit, when its rule is met, and on its upstreams' current results."""

import json
from collections import Counter

from simulation.promises.inputs import needed_paths
from simulation.promises.records import HANDLERS
from swale.operators.job import Failed, Skipped, Succeeded

_ENDINGS = {Succeeded: "succeeded", Failed: "failed", Skipped: "skipped"}


class Starts:
    def __init__(self, oracle):
        self._records, self._seen = oracle.records, oracle.seen
        self._jobs = {}
        self._outcomes = {}
        self._results = {}
        """The path of the run that recorded each output."""
        self._replaced = {}
        """The commit with which an output ceased to be current."""
        self._keys = {}
        self._spent_keys = set()
        self._failures = Counter()

    def starts(self, attempt):
        records, job = self._records, attempt.job
        path, name = job.task.rsplit("/", 1)
        run, record = records.run(path), records.task(path, name)
        assert record and record.state == "running", f"{job.name} starts before its commit"
        assert job.name.endswith(f"/{run.id}.{record.last.serial}"), (
            f"{job.name} is not the attempt on record"
        )
        assert run.owner == record.last.engine == attempt.executor.engine, (
            f"{job.name} starts without its run"
        )
        assert run.state == "active", f"{job.name} starts in a run that is {run.state}"
        self._jobs[job.name] = job
        self._seen["attempts"] += 1
        self._seen["members"] += job.item is not None
        if job.item is None or job.node.trigger_rule not in HANDLERS:
            self._check_inputs(path, job)
        if job.item is None:
            self._check_rule(path, run, job.node)
            self._check_outside_inputs(run, job, attempt.executor.process.planned_after)
        self._check_key(job)

    def ended(self, attempt, outcome):
        self._outcomes[attempt.job.name] = outcome

    def committed(self, commit):
        records = self._records
        for path, task, old, new in commit.tasks():
            if old is not None and old.state == "succeeded" and (new is None or new.state != "succeeded"):
                self._replaced[old.last.output.text] = records.commits
            if new is None:
                continue
            assert "damaged" not in (new.detail or ""), f"{path}/{task} fails: {new.detail}"
            if new.state == "succeeded":
                self._replaced.pop(new.last.output.text, None)
                self._results[records.output(path, task)] = path
            if old is None or old.state != "running" or old.members is not None:
                continue
            name = f"{path}/{task}/{records.run(path).id}.{old.last.serial}"
            last = records["history"].get(f"{path}/{task}/{old.last.serial:08}", new.last)
            if last.state in _ENDINGS.values():
                self._check_ending(path, task, self._jobs[name], last, new)
            elif not (new.detail or "").startswith(("`when`", "`each`")):
                assert new.failures <= old.failures, f"{name} spends a retry on being {last.state}"

    def _check_ending(self, path, task, job, last, record):
        outcome = self._outcomes[job.name]
        assert _ENDINGS.get(type(outcome)) == last.state, f"{job.name} is recorded as {last.state}"
        if last.state == "failed":
            self._failures[job.key] += 1
        if record.state == "succeeded":
            assert self._records.output(path, task) == outcome.output, f"{job.name} has another's output"
            self._spent_keys.add(job.key)
            now = self._records.graph_of(self._records.run(path)).by_name[job.node.name]
            if job.item is None and now == job.node and now.trigger_rule not in HANDLERS:
                self._check_inputs(path, job, only_given=True)

    def _check_inputs(self, path, job, *, only_given=False):
        records = self._records
        for name in job.node.upstreams if job.item is None else set(job.node.upstreams) & job.inputs.keys():
            given, state = job.inputs.get(name), records.state(path, name)
            if state == "succeeded":
                current = records.output(path, name)
                lenient = only_given and given in (None, b"null")
                assert lenient or given == current, f"{job.name} has {given} for `{name}`, not {current}"
            else:
                assert given in (None, b"null"), f"{job.name} has a result of `{name}`, which is {state}"

    def _check_rule(self, path, run, node):
        records, graph = self._records, self._records.graph_of(run)
        assert node == graph.by_name[node.name], f"{path}/{node.name} is of another definition than its run"
        for name in node.upstreams + node.guards if node.trigger_rule != "one_failed" else ():
            assert records.state(path, name) != "running", f"{path}/{node.name} starts while `{name}` runs"
        if node.trigger_rule in HANDLERS or run.select:
            return
        for other in graph.nodes:
            inherited = (
                "skip_dependents" if other.checks and graph.on_failure == "continue" else graph.on_failure
            )
            state, policy = records.state(path, other.name), other.on_failure or inherited
            if state == "failed":
                assert policy not in ("stop", "fail_fast"), f"{path}/{node.name} starts in a halted run"
            if other.name in node.upstreams + node.guards:
                may_skip = node.trigger_rule == "none_failed" or other.name in node.guards
                fine = ["succeeded"] + ["skipped"] * may_skip + ["failed"] * (policy == "continue")
                assert state in fine, f"{path}/{node.name} starts while `{other.name}` is {state}"

    def _check_outside_inputs(self, run, job, planned_after):
        """Another run may change at any time, so these need only have been current when the turn began."""
        for entry in job.node.inputs:
            self._seen["inputs from other runs"] += 1
            given, wanted = json.loads(job.inputs[entry.key]), needed_paths(self._records, run, entry)
            if wanted is not None and entry.asset == "a":
                values = given if isinstance(given, list) else [given] * len(wanted)
                for value, path in zip(values, wanted, strict=True):
                    made_in = path if value is None else self._results.get(json.dumps(value).encode())
                    assert made_in == path, f"{job.name} has a result of {made_in} for {path}"
                    replaced = self._replaced.get(json.dumps(value), planned_after + 1)
                    assert replaced > planned_after, f"{job.name} has a result of {path} that was replaced"

    def _check_key(self, job):
        assert job.key not in self._spent_keys, f"{job.name} has the idempotency key of a recorded success"
        assert self._failures[job.key] <= job.node.retries or self._keys[job.key].node != job.node, (
            f"{job.name} has used up its retries"
        )
        first = self._keys.setdefault(job.key, job)
        assert (first.task, first.item) == (job.task, job.item), f"{job.name} has the key of {first.name}"
        if job.node.trigger_rule not in HANDLERS:
            for name in job.inputs.keys() & first.inputs.keys() & set(job.node.upstreams):
                then, now = first.inputs[name], job.inputs[name]
                same = then == now or (b"data_version" in then and b"data_version" in now)
                assert same, f"{job.name} has the key of {first.name}, which had another `{name}`"
