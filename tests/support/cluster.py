"""A real Dask cluster on loopback: a scheduler and workers, each a process."""

import os
import subprocess
import sys

from support.services import free_port

_LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    """Nothing runs until it is started. What the processes print is in `log`."""

    def __init__(self, folder):
        self.port = free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.scheduler = None
        self.workers = []
        self.log = folder / "dask.log"
        self.temporary = folder / "tmp"
        self.temporary.mkdir()

    def start_scheduler(self):
        self.scheduler = self._start("dask_scheduler", "--port", str(self.port))

    def start_worker(self, threads=2, **variables):
        """Its attempts see `variables`, and its process id as `$WORKER`."""
        options = ["--no-nanny", "--nthreads", str(threads), "--memory-limit", "0"]
        self.workers.append(self._start("dask_worker", self.address, *options, **variables))
        return self.workers[-1]

    def _start(self, program, *arguments, **variables):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *arguments, *_LOCAL]
        with self.log.open("ab") as log:
            return subprocess.Popen(
                ["sh", "-c", 'WORKER=$$ exec "$@"', "sh", *command],
                env=os.environ | {"TMPDIR": str(self.temporary)} | variables,
                cwd=self.temporary,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in filter(None, [*self.workers, self.scheduler]):
            process.kill()
            process.wait()
