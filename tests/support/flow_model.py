"""The scheduler's rules, as naively as they can be written: every step looks at every task again."""

from dataclasses import dataclass, field

FINAL = ("succeeded", "failed", "cancelled", "blocked", "skipped")
RECORDS = ("succeeded", "failed", "cancelled")


@dataclass(eq=False)
class Job:
    """A task, or a member of one."""

    id: str
    task: object
    run: Run
    index: int = -1
    status: str = "waiting"
    attempts: int = 0
    failures: int = 0
    not_before: float = 0.0
    polling: bool = False
    result: object = None
    skipped_by: str | None = None
    for_failure: bool = False
    """It was blocked or cancelled by a failure, and not by a cancel."""
    at_gate: bool = False
    stopping: bool = False
    outdated: bool = False
    saw_blocked: list = field(default_factory=list)
    has_news: bool = False
    members: list | None = None
    passes: int = 0

    @property
    def is_handler(self):
        return self.task.trigger_rule in ("all_done", "one_failed")

    @property
    def needs(self):
        slot = {self.task.pool: 1} if self.task.pool else {}
        return slot | {request.name: request.amount for request in self.task.resources}

    @property
    def shows_failure(self):
        return self.status == "failed" or (self.status in ("blocked", "cancelled") and self.for_failure)

    @property
    def is_tolerated(self):
        return self.status == "failed" and self.task.on_failure == "continue"

    def become(self, status):
        was_ready = self.status == "ready"
        self.status, self.at_gate, self.stopping, self.members, self.passes = status, False, False, None, 0
        if was_ready:
            self.run.machine.forget_idle_streaks()

    def forget(self):
        self.attempts = self.failures = self.not_before = 0
        self.polling = self.outdated = self.for_failure = False
        self.result = self.skipped_by = None
        self.saw_blocked = []
        self.become("waiting")

    def ask_to_stop(self):
        self.stopping = True
        for member in self.members or ():
            if member.status == "running":
                member.stopping = True
            elif member.status == "ready":
                member.become("cancelled")

    def has_stopped(self):
        if self.outdated:
            self.forget()
        else:
            self.become("cancelled")


class Run:
    """`conditions` gives each condition's meaning as a function of the results, which may raise KeyError."""

    def __init__(self, machine, tasks, conditions, *, background=False, excluded=()):
        self.machine, self.conditions, self.background = machine, conditions, background
        self.excluded = set(excluded)
        self.age = len(machine.runs)
        self.cancelled = False
        self.tasks = {}
        while len(self.tasks) < len(tasks):
            free = [
                t for t in tasks if t.id not in self.tasks and {*t.depends_on, *t.guards} <= set(self.tasks)
            ]
            task = min(free, key=lambda task: task.id)
            self.tasks[task.id] = Job(task.id, task, self)
        machine.runs.append(self)
        self.rescan()

    def jobs(self):
        return [job for task in self.tasks.values() for job in (task, *(task.members or ()))]

    def outcome(self):
        statuses = {task.status for task in self.tasks.values()}
        if self.cancelled:
            return "cancelled"
        if not statuses <= set(FINAL):
            return "active"
        return "complete" if statuses <= {"succeeded", "skipped"} else "failed"

    # What the caller reports.

    def start(self, job):
        job.attempts += not job.polling
        job.polling, job.not_before = False, 0
        if job.is_handler and job.index < 0:
            job.saw_blocked = [
                self.tasks[n] for n in job.task.depends_on if self.tasks[n].status == "blocked"
            ]
        job.become("running")

    def end(self, job, status, result=None):
        if job.outdated:
            job.forget()
            return
        job.result, job.for_failure = result, False
        job.skipped_by = "itself" if status == "skipped" else None
        job.become(status)
        if status == "failed" and job.index < 0 and job.task.on_failure == "fail_fast":
            for other in self.tasks.values():
                if other.status == "running" and not other.is_handler and not other.stopping:
                    other.for_failure = True
                    other.ask_to_stop()

    def fail(self, job, now, retry):
        job.failures += 1
        policy = job.task.retry
        if retry and job.status == "running" and job.members is None and job.failures < policy.max_attempts:
            if not job.stopping:
                job.not_before = now + min(policy.max_backoff, policy.backoff * 2 ** (job.failures - 1))
            self.interrupt(job)
        else:
            self.end(job, "failed")

    def defer(self, job, until):
        job.polling, job.failures, job.not_before = True, 0, until
        self.interrupt(job)

    def interrupt(self, job):
        if job.stopping:
            job.has_stopped()
        else:
            job.become("waiting" if job.index < 0 else "ready")

    def open_gate(self, job):
        if job.task.condition is None:
            job.become("ready")
            return
        upstreams = [self.tasks[name] for name in job.task.depends_on]
        results = {other.id: other.result for other in upstreams if other.status in ("succeeded", "skipped")}
        try:
            holds = self.conditions[job.task.condition](results)
        except KeyError:
            self.end(job, "failed")
            return
        if holds:
            job.become("ready")
        else:
            self.end(job, "skipped")

    def expand(self, job, count):
        polling, not_before = job.polling, job.not_before
        self.start(job)
        job.attempts, job.polling, job.not_before = job.attempts + polling, polling, not_before
        job.members = [Job(f"{job.id}[{index}]", job.task, self, index, "ready") for index in range(count)]

    def cancel(self):
        self.cancelled = True
        for task in self.tasks.values():
            if task.status == "running" and not task.stopping:
                task.ask_to_stop()
            elif task.status == "ready" or task.at_gate:
                task.become("cancelled")

    def rerun(self, job):
        self.cancelled = False
        self.reopen([job] if job.status in ("failed", "cancelled") else self.made_from(job))

    def reopen(self, jobs):
        for job in jobs:
            if job.status == "running":
                job.outdated = True
                job.ask_to_stop()
            elif job.id not in self.excluded:
                job.forget()

    def made_from(self, job):
        scope = [job]
        for other in self.tasks.values():
            upstreams = {*other.task.depends_on, *other.task.guards}
            if not other.is_handler and any(found.id in upstreams for found in scope):
                scope.append(other)
        return scope

    # What follows.

    def rescan(self):
        while True:
            for task in self.tasks.values():
                task.has_news |= any(_is_news(upstream, task) for upstream in task.saw_blocked)
            if not any(self._review(task) for task in self.tasks.values()):
                return

    def _review(self, job):
        """Make one change that the rules call for, if there is one."""
        if job.status == "running":
            ended = job.members is not None and all(member.status in FINAL for member in job.members)
            if ended and job.stopping:
                job.has_stopped()
                return True
            return False
        if job.has_news and job.id not in self.excluded:
            job.has_news = False
            self.reopen(self.made_from(job))
            return True
        if job.status in RECORDS or job.skipped_by == "selection":
            return False
        wanted = self._by_rule(job)
        if job.status == "skipped":
            if wanted == ("skip" if job.skipped_by == "rule" else "go"):
                return False
            job.forget()
            return True
        if job.id in self.excluded or wanted == "skip":
            job.skipped_by = "selection" if job.id in self.excluded else "rule"
            job.become("skipped")
            return True
        if self._is_halted() and not job.is_handler:
            wanted = "failure"
        elif self.cancelled and wanted != "failure":
            wanted = "cancel"
        return self._bring_to(job, wanted)

    def _bring_to(self, job, wanted):
        before = job.status, job.at_gate, job.for_failure
        job.for_failure = wanted == "failure"
        if wanted in ("failure", "cancel"):
            job.become("blocked")
        elif wanted == "wait":
            job.become("waiting")
        elif job.status != "ready" and not job.at_gate:
            job.become("waiting")
            if job.task.gated:
                job.at_gate = True
            else:
                self.open_gate(job)
        return before != (job.status, job.at_gate, job.for_failure)

    def _is_halted(self):
        failed = [
            job for job in self.tasks.values() if job.status == "failed" and job.id not in self.excluded
        ]
        return any(job.task.on_failure in ("stop", "fail_fast") for job in failed)

    def _by_rule(self, job):
        rule = job.task.trigger_rule
        inputs = [self.tasks[name] for name in job.task.depends_on]
        guards = [self.tasks[name] for name in job.task.guards]
        upstreams = inputs + [guard for guard in guards if not guard.is_tolerated]
        pending = any(other.status not in FINAL for other in upstreams)
        withdrawn = any(o.status in ("blocked", "cancelled") and not o.for_failure for o in upstreams)
        if rule == "all_done":
            return "wait" if pending else "go"
        if rule == "one_failed":
            if not (inputs or guards) or any(other.shows_failure for other in upstreams):
                return "go"
            return "wait" if pending else "cancel" if withdrawn else "skip"
        if any(other.shows_failure and not other.is_tolerated for other in upstreams):
            return "failure"
        if withdrawn or pending:
            return "cancel" if withdrawn else "wait"
        skipped = [other.status == "skipped" for other in inputs]
        return "skip" if any(skipped) and (rule == "all_succeeded" or all(skipped)) else "go"


def _is_news(upstream, handler):
    has_run = upstream.status in ("succeeded", "failed") or (
        upstream.status in ("skipped", "cancelled") and upstream.attempts > 0
    )
    return has_run and (handler.task.trigger_rule == "all_done" or upstream.shows_failure)


class Machine:
    """Runs that share capacities."""

    def __init__(self, capacities):
        self.capacities = capacities
        self.runs = []
        self.streaks = {}

    def jobs(self, status):
        return [job for run in self.runs for job in run.jobs() if job.status == status]

    def used(self):
        holders = [job for job in self.jobs("running") if job.members is None]
        return {name: sum(job.needs.get(name, 0) for job in holders) for name in self.capacities}

    def forget_idle_streaks(self):
        contested = {job.task.pool for job in self.jobs("ready") if job.run.background and not job.not_before}
        self.streaks = {pool: streak for pool, streak in self.streaks.items() if pool in contested}

    def start_next(self, now):
        """Start the task that is next, if any is."""
        for job in self.jobs("ready"):
            if job.not_before <= now:
                job.not_before = 0
        line = [job for job in self.jobs("ready") if not job.not_before]
        line = [job for job in line if job.task.calendar is None or job.task.calendar.is_open(now)]
        free = {name: self.capacities[name] - amount for name, amount in self.used().items()}
        kinds, short = [], []
        for job in sorted(line, key=self._place_in_line):
            kind = job.needs, job.task.calendar, job.run.background
            if kind in kinds:
                continue
            kinds.append(kind)
            if all(amount <= free[name] for name, amount in job.needs.items()):
                for other in short:
                    other.passes += bool(other.needs.keys() & job.needs.keys())
                pool = job.task.pool
                self.streaks[pool] = 0 if job.run.background else self.streaks.get(pool, 0) + 1
                job.run.start(job)
                return job
            if job.passes >= 8:
                for request in job.task.resources:
                    free[request.name] -= request.amount
            elif job.task.pool is None or free[job.task.pool] > 0:
                short.append(job)
        return None

    def _place_in_line(self, job):
        backfills_turn = self.streaks.get(job.task.pool, 0) >= 4
        goes_later = not job.run.background if backfills_turn else job.run.background
        return goes_later, -job.task.priority, job.run.age, job.task.id, job.index
