"""Writes a small store with records of every kind: `PYTHONPATH=tests python specimen.py OUT.tar.gz`.

Run it once for each new format. A specimen that has been released is never written again.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import pyarrow
import pyarrow.parquet

from support.lab import Lab, asset, broken, define, flaky, ok, task
from swale import BackfillOptions
from swale.definition.place import Place
from swale.operators import tables
from swale.operators.job import NotYet, Succeeded
from swale.store.logs import LogWriter

DAY = 86400


def fill(lab, scratch):
    def extract(job):
        log = LogWriter(lab.store, job.name)
        log.write(f"reading {job.run.partition}\n".encode())
        log.close()
        pyarrow.parquet.write_table(pyarrow.table({"amount": [1, 2, 3]}), scratch / "table")
        lab.store.blobs.upload(name := tables.blob_name(job.name, "0.parquet"), scratch / "table")
        return ok({"table": tables.marker(name, 3), "regions": ["eu", "us"]})

    lab.period, lab.store.url = 3600, "/var/lib/swale/store"
    lab.environ["ALERT_URL"] = "json://alerts.example/hook"
    lab.down["json://alerts.example/hook"] = "it is down"
    lab.outcomes.update(
        extract=extract,
        convert=lambda job: flaky("busy") if job.attempt == 1 else ok(json.loads(job.item).upper()),
        load=lambda job: broken("no room") if job.run.partition == "20260919" else ok(list(range(2000))),
        token=Succeeded(b'"s3cret-value"', masked=b'"***"'),
        sensor=NotYet(600, "no object yet"),
    )
    orders = define(
        "orders",
        asset("extract"),
        asset("convert", "extract", each="{{ upstream.extract.regions }}", retries=1),
        {"name": "not_empty", "checks": "convert"},
        asset("load", "convert", pool="warehouse", resources={"writers": 1}),
        task("page", "load", trigger_rule="one_failed"),
        partition="daily",
        schedule="0 2 * * *",
        deadline="2d",
        notify=["{{ env.ALERT_URL }}"],
        params={"region": "eu"},
        resources={"writers": 1},
    )
    client = lab.client
    client.graphs.publish(orders)
    client.graphs.publish(define("summary", asset("total", "orders.load"), partition="daily"))
    options = {"pools": {"warehouse": 2}, "retention": 3.5 * DAY}
    lab.daemon(**options)
    lab.advance(DAY)
    lab.kill(*lab.engines)
    lab.clock.advance(2 * DAY)
    daemon = lab.daemon(**options)
    lab.advance(DAY + 7200)
    client.schedules.pause(client.schedules.create("orders", "0 9 * * 1", params={"region": "us"}).id)
    lab.begin(define("adhoc", asset("token"), asset("sensor")))
    client.backfills.detach(client.backfills.plan("orders", "2026-09-01", "2026-09-03", BackfillOptions(1)))
    lab.answer(client.requests.rerun("orders", "20260918", "not_empty"))
    lab.advance(4.5)
    for engine in [daemon, *(engine for engine in lab.engines if engine is not daemon)]:
        lab.kill(engine)
    client.requests.start("orders", ["20260916"])


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", 0
    return entry


if __name__ == "__main__":
    place = Place("/srv/pipelines/graph.toml", "/srv/pipelines", "/srv/pipelines/.venv/bin/python")
    with tempfile.TemporaryDirectory() as folder:
        with (
            mock.patch.object(Place, "of", lambda graph: place),
            mock.patch.object(Place, "here", lambda self: self),
            Lab(Path(folder) / "store") as lab,
        ):
            fill(lab, Path(folder))
        with tarfile.open(sys.argv[1], "w:gz") as archive:
            archive.add(Path(folder) / "store", "store", filter=anonymous)
