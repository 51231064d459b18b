"""What users do. Any of it may be refused."""

import swale
from simulation.graphs import CRON_SECONDS, FIRST_MINUTE, POOLS, Project, partition_key
from simulation.processes import Process
from simulation.wire import Wire
from swale.definition.params import bind_params
from swale.definition.place import Place
from swale.engine.backfills import BackfillOrder
from swale.engine.errand import RunOrder
from swale.engine.ids import Ids
from swale.engine.options import Options
from swale.engine.roles import backfill_chores, daemon_chores, run_chores
from swale.errors import StoreError, UserError
from swale.store.records import Version

MOST_PROCESSES = 5


class Users:
    def __init__(self, history):
        rng = self._rng = history.rng
        self._history, self._records = history, history.oracle.records
        self.client = swale.Client(Wire(history), clock=history.clock, ids=Ids(history.clock, rng.randbytes))
        self.projects = {"up": Project("up", rng, self._records.graphs)}
        if rng.random() < 0.35:
            self.projects["down"] = Project("down", rng, self._records.graphs, "up")
        self._retention = rng.choice([None, None, 120.0])
        habits = {
            self.run: 5,
            self.rerun: 5,
            self.start: 3,
            self.backfill: 2,
            self.cancel: 2,
            self.edit: 2,
            self.daemon: 1,
            self.steer_backfill: 1,
            self.steer_schedule: 1,
            self.unpublish: 0.2,
        }
        self._habits = list(habits)
        self._weights = [weight * rng.choice([0.1, 1, 1, 2]) for weight in habits.values()]

    def set_up(self):
        for project in self.projects.values():
            if self._rng.random() < 0.9:
                self.do(self.publish, project)
        for _ in range(self._rng.choice([0, 1, 1, 1, 2])):
            self.daemon()
        self.do(self._rng.choice([self.start, self.run]), self.projects["up"])

    def act(self):
        project = self.projects[self._rng.choice(["up", *self.projects])]
        self.do(self._rng.choices(self._habits, self._weights)[0], project)

    def do(self, action, *arguments):
        try:
            action(*arguments)
        except UserError as refusal:
            self._history.note("is refused", action.__name__, refusal)
        except StoreError as error:
            assert "the store is away" in str(error), error

    def daemon(self, project=None):
        options = Options("daemon", self._rng.choice([1, 2, 4]), POOLS, retention=self._retention)
        if project is None or len(self._history.processes) < MOST_PROCESSES:
            Process(self._history, options, daemon_chores({"shell"}))

    def run(self, project):
        rng, graph = self._rng, project.graph
        if len(self._history.processes) < MOST_PROCESSES:
            rerun = rng.choice([None, None, None, "failed", "stale", "stale", "all"])
            asked = {
                "params": bind_params(graph, self._params()),
                "select": self._select(graph),
                "rerun": rerun,
            }
            self.run_partition(project, self._partition(project), **asked)

    def run_partition(self, project, partition, **asked):
        graph = project.graph
        order = RunOrder(graph.name, partition, Version(graph.hash, Place.of(graph)), **asked)
        Process(self._history, Options("run", self._rng.choice([1, 4])), run_chores(graph, order), order)

    def publish(self, project):
        self.client.graphs.publish(project.graph)

    def unpublish(self, project):
        self.client.graphs.unpublish(project.name)

    def edit(self, project):
        project.edit()
        if self._rng.random() < 0.7:
            self.publish(project)

    def start(self, project):
        partitions = [self._partition(project) for _ in range(self._rng.randint(1, 2))]
        self.client.requests.start(project.name, partitions, self._params())

    def rerun(self, project):
        rng = self._rng
        node = rng.choice(
            [None, rng.choice(project.graph.nodes).name, rng.choice(project.graph.nodes[:2]).name]
        )
        self.client.requests.rerun(project.name, self._existing(project), node, current=rng.random() < 0.3)

    def cancel(self, project):
        self.client.requests.cancel(project.name, self._existing(project, lambda run: run.settled is None))

    def backfill(self, project):
        rng = self._rng
        first = FIRST_MINUTE + rng.randrange(2)
        prepared = self.client.backfills.plan(
            rng.choice([project.graph, project.name]),
            f"2026-09-16T00:{first}",
            f"2026-09-16T00:{first + rng.randint(1, 3)}",
            self._backfill_options(),
            select=self._select(project.graph),
            partition="1m" if project.partition == "none" else None,
        )
        self._launch(prepared)

    def steer_backfill(self, project):
        if known := list(self._records["backfill"]):
            name = self._rng.choice(known)
            if self._rng.random() < 0.4:
                self.client.backfills.cancel(name)
            else:
                self._launch(self.client.backfills.resume(name, self._backfill_options()))

    def steer_schedule(self, project):
        rng, schedules = self._rng, self.client.schedules
        known, cron = list(self._records["schedule"]), rng.choice(list(CRON_SECONDS))
        if not known or rng.random() < 0.15:
            overlap = rng.choice(["allow", "skip", "queue", "cancel_previous"])
            schedules.create(project.name, cron, overlap=overlap, priority=rng.choice([0, 5]))
        elif rng.random() < 0.15:
            schedules.update(rng.choice(known), cron)
        else:
            choices = [
                schedules.pause,
                schedules.resume,
                schedules.resume,
                schedules.trigger,
                schedules.delete,
            ]
            rng.choice(choices)(rng.choice(known))

    def _launch(self, prepared):
        if self._rng.random() < 0.4:
            self.client.backfills.detach(prepared)
        elif len(self._history.processes) < MOST_PROCESSES:
            order = BackfillOrder(self.client.backfills._counted(prepared))
            Process(self._history, Options("backfill", 2), backfill_chores(prepared.graph, order), order)

    def _backfill_options(self):
        choice = self._rng.choice
        return swale.BackfillOptions(
            max_parallel=choice([1, 2]),
            workers=choice([None, 1]),
            retries=choice([0, 0, 1]),
            reverse=choice([False, True]),
            rerun=choice([None, None, "failed", "missing", "stale", "all"]),
            on_failure=choice(["stop", "continue", "fail-fast"]),
        )

    def _params(self):
        return {"p": self._rng.randrange(2)} if self._rng.random() < 0.15 else {}

    def _select(self, graph):
        rng = self._rng
        pattern = rng.choice(["{}", "{}+", "+{}"]).format(rng.choice(graph.nodes).name)
        return (pattern,) if rng.random() < 0.2 else ()

    def _partition(self, project):
        rng = self._rng
        if rng.random() < 0.4 and self._runs(project):
            return self._existing(project)
        if project.partition == "none":
            return rng.choice(["none", "other"])
        return partition_key(FIRST_MINUTE + rng.choice([0, 0, 1, 2, 4]) * int(project.partition[0]))

    def _existing(self, project, wanted=lambda run: True):
        found = [run.partition for run in self._runs(project) if wanted(run)]
        return self._rng.choice(found[:4]) if found else "latest"

    def _runs(self, project):
        return [run for run in self._records.runs() if run.graph == project.name]
