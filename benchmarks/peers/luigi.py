"""Luigi: its local scheduler and one worker, since more workers fork for each task and are slower.

A task's record is a file, which is not synced.
"""

import os

import luigi

from benchmarks.peers.workloads import parents, serve, work


def run(workload, size, state, timer):
    graph, folder = parents(workload, size), os.path.join(state, os.urandom(8).hex())
    os.mkdir(folder)

    class Step(luigi.Task):
        label = luigi.Parameter()

        def requires(self):
            return [Step(label) for label in graph[self.label]]

        def output(self):
            return luigi.LocalTarget(f"{folder}/{self.label}")

        def run(self):
            work(workload)
            with self.output().open("w"):
                pass

    needed = {label for labels in graph.values() for label in labels}
    ends = [Step(label) for label in graph if label not in needed]
    with timer:
        luigi.build(ends, local_scheduler=True, workers=1, log_level="ERROR")
    return len(os.listdir(folder))


if __name__ == "__main__":
    serve(run)
