"""DBOS: each task is a step of one workflow, which is faster than its queues.

On a folder it uses SQLite, put in WAL mode and synced at each commit. `STATE` may be a PostgreSQL URL.
"""

import asyncio
import sqlite3
import uuid
from contextlib import closing

from dbos import DBOS, SetWorkflowID

from benchmarks.peers.workloads import WIDTH, serve, work

step = DBOS.step()(work)


@DBOS.workflow()
def in_sequence(workload, size):
    for _ in range(size):
        step(workload)


@DBOS.workflow()
async def side_by_side(workload, size):
    room = asyncio.Semaphore(WIDTH)

    async def task():
        async with room:
            await DBOS.run_step_async({"name": "task"}, work, workload)

    for width in (1, size, 1) if workload == "fan" else (size,):
        await asyncio.gather(*[task() for _ in range(width)])


def database(state):
    if "://" in state:
        return state
    file = f"{state}/dbos.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    return f"sqlite:///{file}"


def run(workload, size, state, timer):
    settings = {"system_database_url": database(state), "log_level": "ERROR", "enable_otlp": False}
    DBOS(config={"name": "benchmark", **settings})
    DBOS.launch()
    workflow = uuid.uuid4().hex

    async def concurrently():
        with SetWorkflowID(workflow), timer:
            await side_by_side(workload, size)

    if workload in ("fan", "shell"):
        asyncio.run(concurrently())
    else:
        with SetWorkflowID(workflow), timer:
            in_sequence(workload, size)
    # `DBOS.destroy` is left out: it sleeps for a second, which would count toward the whole command.
    return sum(each["error"] is None for each in DBOS.list_workflow_steps(workflow))


if __name__ == "__main__":
    serve(run)
