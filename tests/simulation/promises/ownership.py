"""A replaced engine commits nothing, and only a run's owner writes its records."""


class Ownership:
    def __init__(self, oracle):
        self._records, self._seen = oracle.records, oracle.seen
        self._ended = set()

    def committed(self, commit):
        records, process = self._records, commit.process
        # An engine that never heard of its first commit holds nothing, and may make that commit again.
        if process is not None and process.registered:
            assert commit.engine not in self._ended, f"engine {commit.engine} commits after it was replaced"
        for name, (_, new) in commit["engine"].items():
            if new is None:
                self._ended.add(name)
                self._seen["takeovers"] += name != commit.engine
            else:
                self._ended.discard(name)
        for family in "run", "backfill":
            for name, (old, new) in commit[family].items():
                owner = old and old.owner
                if owner not in (None, commit.engine):
                    assert owner in commit["engine"], f"{name} is changed under its owner {owner}"
                if new is not None and new.owner is not None:
                    assert new.owner == commit.engine, f"{name} is given to {new.owner} by another"
        for path, task, _, new in commit.tasks():
            before, after = records.run_before(commit, path), records.run(path)
            if new is None and (before is None or before.expired):
                continue
            assert after is not None, f"{path}/{task} has no run"
            claimed = (before is None or before.owner is None) and not after.expired
            assert claimed or before.owner == commit.engine, (
                f"{path}/{task} is written by another than its owner"
            )
