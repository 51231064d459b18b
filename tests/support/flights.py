"""A copy of the flights example with a store of its own, driven through the command line."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import duckdb
import pytest

import swale
from support.store_processes import eventually

ROOT = Path(__file__).parents[2]
SWALE = str(Path(sys.executable).with_name("swale"))
needs_dbt = pytest.mark.skipif(sys.version_info >= (3, 15), reason="dbt cannot be installed on Python 3.15")

# The first step to write the file stops for good, with its draft made and not yet in place.
_HOLD = """        yield draft
        if str(target) == "{file}" and not Path("out/held").exists():
            Path("out/held").touch()
            __import__("time").sleep(3600)
"""


class Flights:
    """Commands are typed in `folder`, which holds the example's own folder and the store."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "flights"
        self.out = self.home / "out"
        self.store = self.folder / "store"
        left_out = shutil.ignore_patterns("out", "__pycache__")
        shutil.copytree(ROOT / "examples/flights", self.home, ignore=left_out)

    def start(self, *arguments):
        """A command that is left running."""
        command = [SWALE, *arguments, "--store", self.store]
        return subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def swale(self, *arguments, status=0):
        """What a command prints."""
        with self.start(*arguments) as process:
            said = process.communicate()[0]
        assert process.returncode == status, said
        return said

    def edit(self, name, old, new):
        """Replace text that must be there."""
        path = self.home / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def backfill(self, first, last, *options):
        """The arguments of a backfill of the daily graph."""
        return "backfill", "flights/daily.toml", "--start-date", first, "--end-date", last, *options

    def backfill_killed(self, first, last, *, at):
        """Backfill until `aggregate` is writing the partition `at`, and `kill -9`. Gives the id."""
        self.edit("steps/files.py", "        yield draft\n", _HOLD.format(file=f"out/carriers/{at}.parquet"))
        with self.start(*self.backfill(first, last)) as process:
            try:
                eventually(lambda: (self.out / "held").exists() or process.poll() is not None)
            finally:
                process.kill()
            said = process.stdout.read()
        assert (self.out / "held").exists(), said
        return said.split()[0]

    def roll_up(self, months):
        """Let a daemon work until that many monthly runs have settled. Gives all that there are."""
        with self.start("daemon") as daemon, swale.Client(self.store) as client:

            def settled():
                counts = client.graphs.get("flights_monthly").counts
                return counts["complete"] + counts["failed"] >= months or daemon.poll() is not None

            try:
                eventually(settled, seconds=60 + 30 * months)
            finally:
                daemon.terminate()
            said = daemon.communicate()[0]
            assert daemon.returncode == 0, said
            return client.runs.list("flights_monthly", limit=100)

    def attempts(self, graph, state="succeeded"):
        """How many attempts of each node ended so, over all the graph's runs."""
        with swale.Client(self.store) as client:
            return Counter(
                node.name
                for run in client.runs.list(graph, limit=1000)
                for node in client.runs.get(graph, run.partition).nodes
                for attempt in node.attempts
                if attempt.state == state
            )

    def total(self, table, column="flights"):
        """The number of a table's files, and the sum of a column over them."""
        query = f"select count(distinct filename), sum({column}) from read_parquet(?, filename = true)"
        with duckdb.connect() as database:
            return database.execute(query, [f"{self.out}/{table}/*.parquet"]).fetchone()
