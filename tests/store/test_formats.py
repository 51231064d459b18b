"""A store of each released format opens whole, and its work goes on."""

import json
import tarfile
from pathlib import Path

import msgspec
import pyarrow.parquet
import pytest

from support.lab import Lab, ok
from swale.store import alerts, keys, orders, records
from swale.store.interface import FORMAT
from swale.store.ledger import Ledger

FORMATS = Path(__file__).with_name("formats")
KINDS = {
    "answer": orders.Answer,
    "backfill": orders.BackfillRecord,
    "cause": alerts.Cause,
    "dead": records.DeadJob,
    "engine": records.EngineRecord,
    "graph": records.GraphRecord,
    "history": records.AttemptRecord,
    "incident": alerts.Incident,
    "member": records.NodeRecord,
    "miss": orders.MissRecord,
    "node": records.NodeRecord,
    "outbox": alerts.Letter,
    "remains": records.RunRecord,
    "request": orders.Request,
    "run": records.RunRecord,
    "schedule": orders.ScheduleRecord,
    "subscription": records.Subscription,
}


@pytest.fixture(params=range(1, FORMAT + 1))
def lab(request, tmp_path):
    with tarfile.open(FORMATS / f"{request.param}.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    with Lab(tmp_path / "store", now="2026-09-20T03:00:00", seed=1) as opened:
        yield opened


def test_every_record_is_read_with_nothing_left_out(lab):
    seen = set()
    for key, raw in lab.store.dump():
        kind, _, rest = key.partition("/")
        if kind in KINDS:
            seen.add(kind)
            assert json.loads(msgspec.json.encode(msgspec.json.decode(raw, type=KINDS[kind]))) == json.loads(
                raw
            )
        elif key == keys.definition(rest):
            assert json.loads(msgspec.json.encode(Ledger(lab.store).definition(rest))) == json.loads(raw[64:])
    assert seen == KINDS.keys()


def test_its_history_reads_as_it_was(lab):
    client = lab.client
    assert [view.name for view in client.graphs.list()] == ["adhoc", "orders", "summary"]
    assert client.runs.summary("orders", "20260915").expired
    assert list(lab.states("orders", "20260919").values()) == [*["succeeded"] * 3, "failed", "succeeded"]
    (first, _) = client.runs.members("orders", "20260919", "convert")
    assert [(attempt.state, attempt.error) for attempt in first.attempts] == [
        ("failed", "busy"),
        ("succeeded", None),
    ]
    assert client.output("orders", "20260915", "load") == list(range(2000))
    table = client.output("orders", "20260915", "extract")["table"]
    assert pyarrow.parquet.read_table(table["path"]).to_pydict() == {"amount": [1, 2, 3]}
    assert [data for _, data in client.logs.stream("orders", "20260919", "extract")] == [
        b"reading 20260919\n"
    ]
    assert [client.output("adhoc", "none", "token", raw=raw) for raw in (False, True)] == [
        "***",
        "s3cret-value",
    ]
    assert [(miss.reason, miss.count) for miss in client.schedules.misses("orders")] == [("superseded", 1)]
    assert [view.state for view in client.schedules.list().items] == ["paused", "active"]
    assert [job.error for job in client.queues.dead("warehouse")] == ["no room"]


def test_a_daemon_carries_on_from_it_and_repeats_no_success(lab):
    lab.period = 3600
    lab.environ["ALERT_URL"] = "json://alerts.example/hook"
    lab.outcomes["extract"] = ok({"regions": ["eu"]})
    lab.daemon(pools={"warehouse": 2})
    lab.advance(86400)
    assert [view.state for view in lab.client.backfills.list()] == ["complete"]
    extracted = {job.run.partition for job in lab.started if job.node.name == "extract"}
    assert extracted == {"20260902", "20260903", "20260916", "20260920"}
    assert lab.runs("summary")["20260920"] == "complete"
    assert any("no room" in message.body for _, message in lab.alerts)
    assert lab.detail("adhoc").interrupted
