"""Random graphs and events: after each step the scheduler agrees with a model that rescans everything."""

import random
from collections import Counter

import pytest

from support import flow_model
from support.flow_invariants import check_books
from swale.flow import (
    Calendar,
    IllegalMove,
    ManualClock,
    OnFailure,
    ResourcePool,
    RetryPolicy,
    RunState,
    Scheduler,
    Status,
    Task,
    TaskGraph,
    TriggerRule,
    Window,
    restore,
    save,
)
from swale.flow.admission import PASSES, ReadyQueue

CAPACITIES = {"p": 3, "q": 1, "cpu": 3, "disk": 2}
EVERY_OTHER_MINUTE = Calendar([Window(start, start + 60) for start in range(0, 1200, 120)])


def tangled_graph(rng):
    """A few tasks with every feature, and the meaning of their conditions."""
    names = rng.sample("abcdefghij", rng.randint(2, 9))
    policy, tasks, conditions = rng.choice(list(OnFailure)), [], {}
    for at, name in enumerate(names):
        earlier = rng.sample(names[:at], min(at, rng.choice([0, 1, 1, 2, 3])))
        guards = [earlier.pop()] if earlier and rng.random() < 0.15 else []
        condition = None
        if earlier and rng.random() < 0.2:
            condition = f"upstream.{earlier[0]} != 0"
            conditions[condition] = lambda results, read=earlier[0]: results[read] != 0
        task = Task(
            name,
            frozenset(earlier),
            priority=rng.choice([0, 0, 1]),
            resources=rng.choice([{}, {}, {"cpu": 2}]),
            retry=RetryPolicy(rng.choice([1, 1, 3]), backoff=20, max_backoff=30),
            calendar=rng.choice([None] * 9 + [EVERY_OTHER_MINUTE]),
            condition=condition,
            trigger_rule=rng.choice([TriggerRule.ALL_SUCCEEDED, *TriggerRule]),
            on_failure=policy if rng.random() < 0.6 else rng.choice(list(OnFailure)),
            pool=rng.choice(["p", "p", "q", None]),
            guards=guards,
            gated=rng.random() < 0.25,
        )
        tasks.append(task)
    return tasks, conditions


def handled_graph(rng):
    """A chain with handlers below it, and tasks below those."""
    tasks = [Task("a"), Task("b", ["a"]), Task("c", ["b"], gated=rng.random() < 0.3)]
    for name in rng.sample("defgh", 5):
        upstreams = [task.id for task in rng.sample(tasks[1:], rng.randint(1, 2))]
        rule = rng.choice(["all_done", "one_failed", *TriggerRule])
        tasks.append(Task(name, upstreams, trigger_rule=rule, retry=RetryPolicy(2, backoff=0)))
    return tasks, {}


def crowded_graph(rng):
    """Many tasks that wait for nothing but each other's resources."""
    small = [{"cpu": 1}] * 4 + [{"disk": 1}, {}]
    large = [{"cpu": 3}, {"cpu": 2, "disk": 2}]
    return [
        Task(
            f"t{number:02}",
            priority=rng.choice([0, 0, 1] if number > 2 else [1, 2]),
            resources=rng.choice(small if number > 2 else large),
            pool=rng.choice(["p", "p", "p", "q", None]),
            retry=RetryPolicy(9, backoff=0),
        )
        for number in range(rng.randint(10, 30))
    ], {}


class Trial:
    """The scheduler and the model, told the same things."""

    def __init__(self, seed, make_graph, runs):
        rng = self.rng = random.Random(seed)
        self.clock, self.pool = ManualClock(), ResourcePool(CAPACITIES)
        self.machine = flow_model.Machine(CAPACITIES)
        self.queue = ReadyQueue(self.pool)
        self.real = {}
        self.seen = Counter()
        for age in range(runs):
            tasks, conditions = make_graph(rng)
            background = runs > 1 and rng.random() < 0.5
            run = flow_model.Run(self.machine, tasks, conditions, background=background)
            scheduler = Scheduler(TaskGraph(tasks), self.pool, self.clock)
            state = RunState(
                scheduler.graph, self.queue, self.clock, id=str(age), order=(age,), background=background
            )
            self.real[run] = scheduler, scheduler.adopt(state)

    def play(self, steps, events):
        for _ in range(steps):
            run = self.rng.choice(self.machine.runs)
            self.rng.choice(events)(self, run, *self.real[run])
            run.rescan()
            self.compare()

    def compare(self):
        check_books([state for _, state in self.real.values()], self.pool)
        for run, (_, state) in self.real.items():
            fields = "status", "attempts", "failures", "at_gate", "stopping", "result", "passes"
            assert {name: [getattr(task, f) for f in fields] for name, task in state.tasks.items()} == {
                job.id: [getattr(job, f) for f in fields] for job in run.jobs()
            }
            assert state.outcome == run.outcome()
            for task in state.tasks.values():
                if task.stopping and task.members is None:
                    assert task in state.to_stop
                if task.members is not None and not task.open_members:
                    assert task in state.gathered
                assert task in state.at_gate or not task.at_gate
                self.seen["reserved"] += task.passes >= PASSES
                self.seen["news"] += task.has_news
                self.seen["outdated"] += task.outdated

    def pick(self, run, wanted):
        found = [job for job in run.jobs() if wanted(job)]
        return self.rng.choice(found) if found else None

    def start(self, *_):
        limit, now = self.rng.choice([None, None, 1, 2]), self.clock.now()
        batch = self.queue.select(now, limit)
        assert self.queue.select(now, limit) == batch
        for task in batch:
            job = self.machine.start_next(now)
            scheduler, state = self.real[job.run]
            assert state.tasks[job.id] is task
            self.seen["background first"] += state.background and any(
                not lane.background and lane.demand == task.demand for lane in self.queue.waiting()
            )
            scheduler.start(task.id, state)
        assert len(batch) == limit or self.machine.start_next(now) is None

    def report(self, run, scheduler, state):
        job = self.pick(run, lambda job: job.status == "running" and job.members is None)
        how, now = self.rng.randrange(12), self.clock.now()
        if job is None:
            return
        if how < 6:
            scheduler.finish(job.id, state, result=how % 3)
            run.end(job, "succeeded", how % 3)
        elif how < 9:
            scheduler.fail(job.id, state, "broken", retry=how > 6)
            run.fail(job, now, retry=how > 6)
        elif how == 9:
            scheduler.skip(job.id, state, "not needed")
            run.end(job, "skipped")
        elif how == 10:
            scheduler.defer(job.id, state, 25)
            run.defer(job, now + 25)
        else:
            scheduler.interrupt(job.id, state)
            run.interrupt(job)

    def attend(self, run, scheduler, state):
        job = self.pick(run, lambda job: job.at_gate)
        how = self.rng.randrange(8)
        if job is None:
            return
        if how < 4:
            scheduler.expand(job.id, state, how)
            run.expand(job, how)
        elif how == 4:
            scheduler.skip(job.id, state, "not needed")
            run.end(job, "skipped")
        else:
            scheduler.open_gate(job.id, state)
            run.open_gate(job)

    def gather(self, run, scheduler, state):
        job = self.pick(run, lambda job: job.members is not None and not state.tasks[job.id].open_members)
        if job is not None and any(member.status == "failed" for member in job.members):
            scheduler.fail(job.id, state, "a member failed")
            run.fail(job, self.clock.now(), retry=True)
        elif job is not None:
            scheduler.finish(job.id, state, result=1)
            run.end(job, "succeeded", 1)

    def wait(self, *_):
        self.clock.advance(self.rng.choice([1, 10, 30]))

    def rerun(self, run, scheduler, state):
        ended = ["failed", "cancelled"] if self.rng.random() < 0.7 else ["succeeded", "skipped"]
        if job := self.pick(run, lambda job: job.index < 0 and job.status in ended):
            scheduler.rerun(job.id, state)
            run.rerun(job)

    def seldom(self, run, scheduler, state):
        self.rng.choice([Trial.cancel, Trial.reopen, Trial.select, Trial.misuse])(self, run, scheduler, state)

    def cancel(self, run, scheduler, state):
        scheduler.cancel(state)
        run.cancel()

    def reopen(self, run, scheduler, state):
        names = sorted(self.rng.sample(sorted(run.tasks), 2))
        scheduler.reopen(names, state)
        run.cancelled = False
        run.reopen([run.tasks[name] for name in names])

    def select(self, run, scheduler, old):
        """Take a settled run up again from its records, for some of its tasks."""
        if not old.settled or old.cancelled:
            return
        run.excluded = {name for name in run.tasks if self.rng.random() < 0.3}
        state = RunState(old.graph, self.queue, self.clock, id=old.id, order=old.order)
        state.background = old.background
        for name, task in state.tasks.items():
            past, job = old.tasks[name], run.tasks[name]
            task.excluded, job.has_news = name in run.excluded, False
            if past.skip_cause == "unselected":
                job.forget()
                continue
            kept = "attempts", "failures", "result", "skip_cause", "cancelled_for", "saw_blocked"
            for field in (*kept, "not_before", "polling"):
                setattr(task, field, getattr(past, field))
            if past.status is Status.BLOCKED:
                job.become("waiting")
            else:
                task.status = past.status
        self.real[run] = scheduler, scheduler.adopt(state)

    def misuse(self, run, scheduler, state):
        """`compare` then shows that nothing has changed."""
        job = self.pick(run, lambda job: job.status not in ("ready", "running") and not job.at_gate)
        if job is not None:
            with pytest.raises(IllegalMove, match=f"it is {job.status}"):
                self.rng.choice([scheduler.start, scheduler.finish, scheduler.fail])(job.id, state)

    def break_off(self, run, scheduler, state):
        text = save(state)
        if self.rng.random() < 0.5:
            self.pool = ResourcePool(CAPACITIES)
            scheduler = Scheduler(scheduler.graph, self.pool, self.clock)
        state = restore(text, scheduler)
        assert save(state) == text
        self.real[run], self.queue = (scheduler, state), state.queue


WORK = [Trial.start] * 4 + [Trial.report] * 4
EVERYTHING = [
    *WORK,
    Trial.attend,
    Trial.attend,
    Trial.gather,
    Trial.wait,
    Trial.rerun,
    Trial.rerun,
    Trial.seldom,
]


def play(seeds, make_graph, runs, steps, events):
    seen = Counter()
    for seed in seeds:
        trial = Trial(seed, make_graph, runs)
        try:
            trial.play(steps, events)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        seen += trial.seen
    return seen


def test_statuses_follow_the_rules_under_every_policy_and_event():
    seen = play(range(200), tangled_graph, 1, 80, EVERYTHING)
    assert seen["outdated"]


def test_handlers_run_again_for_what_has_run_since_they_did():
    assert play(range(200), handled_graph, 1, 100, [*EVERYTHING, *WORK])["news"]


def test_runs_that_share_a_pool_keep_to_their_own_rules():
    play(range(30), tangled_graph, 3, 120, EVERYTHING)


def test_tasks_start_by_priority_age_and_name_with_reservations_and_every_fifth_start():
    seen = play(range(20), crowded_graph, 2, 120, WORK)
    assert seen["reserved"] and seen["background first"]


@pytest.mark.parametrize(
    ("make_graph", "seeds"), [(tangled_graph, 80), (handled_graph, 40), (crowded_graph, 10)]
)
def test_a_run_that_is_saved_and_restored_at_any_point_makes_the_same_decisions(make_graph, seeds):
    play(range(seeds), make_graph, 1, 100, [*EVERYTHING, Trial.break_off, Trial.break_off])
