"""Prefect: threads, persisted results and no log shipping, against its own temporary server on loopback.

The timer stops when the flow returns. The server learns of the tasks later: waiting for that counts only
toward the whole command, as does the server's start.
"""

import os
import time

from benchmarks.peers.workloads import WIDTH, serve, work

SETTINGS = {
    "CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "LOGGING_LEVEL": "ERROR",
    "LOGGING_TO_API_ENABLED": "false",
    "RESULTS_PERSIST_BY_DEFAULT": "true",
    "SERVER_ANALYTICS_ENABLED": "false",
    "SERVER_EPHEMERAL_ENABLED": "true",
    "SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    "TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def run(workload, size, state, timer):
    # Prefect reads its settings when it is imported, and the user's own might name a real server.
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ.update({f"PREFECT_{name}": value for name, value in {**SETTINGS, "HOME": state}.items()})
    import prefect
    from prefect.runtime import flow_run
    from prefect.task_runners import ThreadPoolTaskRunner

    @prefect.task
    def task(number):
        """Each call has its own number, or Prefect would answer it from its cache."""
        work(workload)

    @prefect.flow(task_runner=ThreadPoolTaskRunner(max_workers=WIDTH))
    def flow(size):
        if workload in ("chain", "steps"):
            for number in range(size):
                task(number)
        elif size:
            for stage in ([-1], range(size), [-2]) if workload == "fan" else (range(size),):
                for future in [task.submit(number) for number in stage]:
                    future.result()
        return flow_run.id

    if workload != "steps":
        flow(0)
    with timer:
        identity = flow(size)

    wanted = {
        "flow_runs": {"id": {"any_": [identity]}},
        "task_runs": {"state": {"name": {"any_": ["Completed"]}}},
    }
    expected, deadline = size + 2 * (workload == "fan"), time.monotonic() + 120
    with prefect.get_client(sync_client=True) as client:
        while (recorded := client.request("POST", "/task_runs/count", json=wanted).json()) < expected:
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
    return recorded


if __name__ == "__main__":
    serve(run)
