"""Indexes and counters agree with the records."""

from collections import Counter

_OF_RUNS = {"run", "remains", "owned", "queued", "unsettled", "idle", "spared", "scheduled", "timeline"}


class Indexes:
    def __init__(self, oracle):
        self._records, self._seen = oracle.records, oracle.seen
        self._successes = 0

    def committed(self, commit):
        records, families = self._records, commit.changes.keys()
        if not _OF_RUNS.isdisjoint(families):
            self._check_runs()
            self._seen["runs expired"] += sum(old is None for old, _ in commit["remains"].values())
        if not families.isdisjoint(("schedule", "due")):
            live = {name: each for name, each in records["schedule"].items() if each.disabled_at is None}
            due = [(name.decode(), int(key.partition("/")[0]) / 1e6) for key, name in records["due"].items()]
            assert sorted(due) == sorted((name, each.next_trigger_at) for name, each in live.items())
        if not families.isdisjoint(("backfill", "backfilling")):
            unfinished = ("queued", "active", "interrupted")
            self._check(
                "backfilling", [n for n, each in records["backfill"].items() if each.state in unfinished]
            )
        if "dead" in families:
            assert self._counted("/dead") == len(records["dead"]), "the count of dead jobs is off"
        for path, task, old, new in commit.tasks():
            if old is not None and old.state == "running" and old.members is None:
                last = records["history"].get(f"{path}/{task}/{old.last.serial:08}", new and new.last)
                self._successes += last is not None and last.state == "succeeded"
        if any(new is None for _, new in commit["engine"].values()):
            self._check_holders()

    def at_rest(self):
        records = self._records
        done = self._counted("/done") + sum(sum(each.done.values()) for each in records["engine"].values())
        assert done == self._successes, f"{done} successes are counted, of {self._successes}"
        for family in "node", "member", "history", "output":
            for key in records[family]:
                assert records.run("/".join(key.split("/")[:2])), f"{family}/{key} belongs to no run"

    def _check_runs(self):
        records = self._records
        runs = records["run"]
        assert runs.keys().isdisjoint(records["remains"]), "a run is both kept and expired"
        unsettled = {path: run for path, run in runs.items() if run.settled is None}
        queued = [path for path, run in unsettled.items() if run.owner is None and run.for_daemon]
        idle = [path for path, run in runs.items() if run.owner is None and path not in queued]
        self._check("unsettled", unsettled)
        self._check("queued", queued)
        self._check("scheduled", [path for path, run in unsettled.items() if run.schedule])
        self._check("timeline", [p for p, run in (runs | records["remains"]).items() if not run.partitioned])
        assert records["owned"].keys() == {f"{run.owner}/{path}" for path, run in runs.items() if run.owner}
        # An entry that was spared comes back as it was, so there may be stale ones. Retention drops those.
        listed = {path.decode() for family in ("idle", "spared") for path in records[family].values()}
        assert listed >= set(idle), f"runs {set(idle) - listed} would never expire"
        counts = {key[4:]: int(count) for key, count in records["count"].items() if key.startswith("run/")}
        assert Counter(counts) == Counter(f"{run.graph}/{run.state}" for run in runs.values()), counts
        for path, run in runs.items():
            assert run.version.definition in records["source"], f"the definition of {path} is not stored"
            assert not (run.settled and run.owner), f"{path} has settled, and has an owner"
            assert run.state == "cancelled" or bool(run.settled) == (run.state in ("complete", "failed"))

    def _check_holders(self):
        records = self._records
        holders = [each.owner for family in ("run", "backfill") for each in records[family].values()]
        holders += [key.rpartition("/")[2] for key in records["limit"]]
        gone = set(holders) - records["engine"].keys() - {None, "!"}
        assert not gone, f"engines {gone} are gone, and still hold something"

    def _check(self, family, wanted):
        listed = sorted(value.decode() for value in self._records[family].values())
        assert listed == sorted(wanted), f"the index `{family}` lists {listed}, and not {sorted(wanted)}"

    def _counted(self, ending):
        return sum(int(count) for key, count in self._records["count"].items() if key.endswith(ending))
