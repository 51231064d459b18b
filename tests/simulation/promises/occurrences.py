"""Each occurrence of a schedule is exactly one run or one stored miss."""

from collections import Counter

from simulation.graphs import CRON_SECONDS


class _Account:
    """A schedule since it got its cron expression."""

    def __init__(self, schedule):
        self.step = CRON_SECONDS[schedule.cron]
        # What the expression before it had dealt with is not owed again.
        dealt_with = [(int(last) // self.step + 1) * self.step for _, last in schedule.fired_ahead]
        self.first = max([int(schedule.next_trigger_at), *dealt_with])
        self.runs = Counter()
        self.misses = {}


class Occurrences:
    def __init__(self, oracle):
        self._records, self._seen = oracle.records, oracle.seen
        self._accounts = {}

    def committed(self, commit):
        accounts, changed = self._accounts, commit["schedule"]
        for name, (old, new) in changed.items():
            if new is None or new.next_trigger_at is None:
                accounts.pop(name, None)
            elif name not in accounts or old.cron != new.cron:
                accounts[name] = _Account(new)
        for path, (_, run) in commit["run"].items():
            before = self._records.run_before(commit, path)
            if run is not None and run.origin == "schedule" and (before is None or before.id != run.id):
                assert before is None, f"a firing replaces the run of {path}"
                assert run.schedule in changed, f"{path} is fired without moving its schedule on"
                self._seen["firings"] += 1
                accounts[run.schedule].runs[run.scheduled_for] += 1
        for key, (old, new) in commit["miss"].items():
            name = (new or old).schedule
            # What retention removes was stored once, and that is all that is promised.
            if name in accounts and name in changed and (new or changed[name][1].next_trigger_at <= old.last):
                self._seen["misses"] += new is not None
                accounts[name].misses[key] = new
        for name in changed.keys() & accounts.keys():
            self._balance(name, accounts[name], changed[name][1].next_trigger_at)

    def _balance(self, name, account, until):
        told = Counter(account.runs)
        for miss in filter(None, account.misses.values()):
            span = range(int(miss.first), int(miss.last) + 1, account.step)
            assert miss.count == len(span), f"schedule {name} miscounts {miss}"
            told.update(span)
        for occurrence in {*told, *range(account.first, int(until), account.step)}:
            count = told[occurrence]
            assert count == 1, f"occurrence {occurrence % 3600} of schedule {name} is {count} runs and misses"
