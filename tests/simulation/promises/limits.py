"""Attempts of a node never overlap, and every limit holds across engines."""

from simulation.graphs import POOLS


class Limits:
    def __init__(self, oracle):
        self._records, self._host = oracle.records, oracle.history.host
        self._sized = float("inf")
        """The commit that stored the pools' sizes. Until then each engine had pools of its own."""
        self._holdings = {}

    def committed(self, commit):
        if commit["pool"]:
            self._sized = min(self._sized, self._records.commits)

    def starts(self, attempt):
        job = attempt.job
        for other in self._host.live:
            same_node = other.job.task.partition(".")[0] == job.task.partition(".")[0]
            members = None not in (job.item, other.job.item) and other.job.task != job.task
            assert members or not same_node, f"{job.name} overlaps {other.job.name}"
        needs = self._holdings[attempt] = self._needs(attempt)
        live = [attempt, *(other for other in self._host.live if other.orphaned_until is None)]
        for limit, (size, _, _) in needs.items():
            held = dict(self._holdings[other][limit][1:] for other in live if limit in self._holdings[other])
            assert sum(held.values()) <= size, f"{job.name} takes more than {size} of {limit}: {held}"

    def _needs(self, attempt):
        """For each limit its size, what holds it, and how much."""
        job, process = attempt.job, attempt.executor.process
        path = job.task.rsplit("/", 1)[0]
        run = self._records.run(path)
        graph = self._records.graph_of(run)
        needs = {
            (run.graph, name): (graph.resources[name], job.name, n) for name, n in job.node.resources.items()
        }
        if job.node.pool == "default":
            needs["default", process.id] = process.options.concurrency, job.name, 1
        elif process.planned_after >= self._sized:
            needs[job.node.pool] = POOLS[job.node.pool], job.name, 1
        if run.backfill is None:
            needs["max_active_runs", run.graph] = graph.max_active_runs, path, 1
            if run.serial:
                needs["schedule", run.schedule] = 1, path, 1
        else:
            options = self._records["backfill"][run.backfill].options
            needs["max_parallel", run.backfill] = options.max_parallel, path, 1
            if options.workers:
                needs["workers", path] = options.workers, job.name, 1
        return needs
