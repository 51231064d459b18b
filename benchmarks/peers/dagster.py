"""Dagster: an asset for each task, with no I/O manager, on its in-process executor and a SQLite instance."""

from pathlib import Path

import dagster

from benchmarks.peers.workloads import parents, serve, work


def run(workload, size, state, timer):
    def task() -> None:
        work(workload)

    assets = [dagster.asset(task, name=name, deps=deps) for name, deps in parents(workload, size).items()]
    definitions = dagster.Definitions(assets, jobs=[dagster.define_asset_job("everything")])
    job = definitions.resolve_job_def("everything")
    Path(state, "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with dagster.DagsterInstance.from_config(state) as instance:
        with timer:
            result = job.execute_in_process(quiet, instance=instance)
        return len(instance.all_logs(result.run_id, of_type=dagster.DagsterEventType.ASSET_MATERIALIZATION))


if __name__ == "__main__":
    serve(run)
