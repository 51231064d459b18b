"""A store as a team has it after years of use: `python -m benchmarks.big_store PATH [ATTEMPTS]`.

Its graphs are published and adopted, and their nodes really run. Give a daemon on it `--retention forever`,
or it expires most of the history, and `--pool warehouse=2`.
"""

import fcntl
import hashlib
import os
import shutil
import sys
import time
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

import swale
from benchmarks import history
from benchmarks.history import History, firings
from swale.definition.place import Place
from swale.engine.blueprints import Blueprint
from swale.engine.ids import Ids
from swale.engine.schedules import declared
from swale.flow import SystemClock
from swale.periods.cron import cron, firing_partition
from swale.periods.plans import plan_on_grid
from swale.store import keys, orders, records, writing
from swale.store.interface import Batch
from swale.store.ledger import Ledger
from swale.store.opening import open_store
from swale.store.orders import BackfillOptions, BackfillRecord, MissRecord
from swale.store.records import Version

CACHE = Path(__file__).with_name(".cache")
_DAY = 86400
_FEWEST_RUNS = 5
_ZONES = "UTC", "America/New_York", "Europe/Berlin"
_DAILY = """orders customers products payments refunds shipments inventory suppliers invoices subscriptions
    tickets reviews campaigns leads accounts contracts payroll expenses forecasts budgets returns warehouses
    prices coupons partners territories"""


class BigStore(msgspec.Struct, frozen=True):
    """What `build` made, with names of things in it to ask about."""

    path: str
    attempts: int
    graphs: list[str]
    definitions: str
    """The folder that holds `<graph>.toml` for each graph."""
    complete: str
    """A partition of `graph` whose run is complete, and has logs."""
    failed: str
    """One in which `node` failed."""
    oldest: str
    backfill: str
    """The id of a backfill over all of `graph`."""
    graph: str = "orders"
    """A daily graph, which is also the id of its schedule."""
    node: str = "step_2"
    hourly: str = "clicks"
    unpartitioned: str = "heartbeat"
    consumer: str = "orders_monthly"
    """A monthly graph that consumes an asset of `graph`."""


class _Kind(NamedTuple):
    name: str
    partition: str
    schedule: str
    runs_a_day: float
    nodes: int
    consumes: str | None = None


_KINDS = [
    *(
        _Kind(name, "daily", f"{7 * i % 60} {4 + i % 5} * * *", 1, 6 + 5 * i % 14)
        for i, name in enumerate(_DAILY.split())
    ),
    *(_Kind(name, "hourly", "5 * * * *", 24, 4) for name in ("clicks", "sessions", "searches", "sensors")),
    *(_Kind(name, "weekly", "0 6 * * 1", 1 / 7, 8) for name in ("cohorts", "churn")),
    *(
        _Kind(f"{name}_monthly", "monthly", "0 12 1 * *", 1 / 31, 4, f"{name}.table_1")
        for name in ("orders", "payments")
    ),
    *(_Kind(name, "none", "*/15 * * * *", 96, 2) for name in ("exports", "heartbeat")),
]


def build(path: str | os.PathLike[str], attempts: int) -> BigStore:
    """Make a directory store at a new `path`, with at least that many attempts up to today.

    It is a copy of one that is written once a day, so the caller may change it.
    """
    sources = (Path(module.__file__) for module in (sys.modules[__name__], history, keys, orders, records))
    stamp = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + time.strftime("%F").encode())
    folder = CACHE / f"store-{attempts}"
    CACHE.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        manifest = folder / f"{stamp.hexdigest()[:16]}.json"
        if not manifest.exists():
            shutil.rmtree(folder, ignore_errors=True)
            manifest.write_bytes(msgspec.json.encode(_write(folder, attempts)))
        shutil.copytree(folder / "store", path)
        made = msgspec.json.decode(manifest.read_bytes(), type=BigStore)
    _adopt(path)
    return replace(made, path=os.path.abspath(path))


def _definition(kind: _Kind, zone: str, revision: int = 2) -> str:
    """Layers of two assets, each made from the layer before, and a handler. A revision edits the last."""
    text = f"""[graph]
name = "{kind.name}"
description = "The {kind.name.replace("_", " ")} pipeline"
partition = "{kind.partition}"
timezone = "{zone}"
schedule = "{kind.schedule}"
"""
    for i in range(kind.nodes):
        layer = (i + 1) // 2
        consumes = [f"table_{j}" for j in range(i) if (j + 1) // 2 == layer - 1]
        if i == 0 and kind.consumes:
            consumes = [kind.consumes]
        text += f"""
[[node]]
name = "step_{i}"
produces = "table_{i}"
consumes = {consumes}
operator = "shell"
pool = "{"warehouse" if i == 5 else "default"}"
retries = 2
params.command = '''echo '{{"rows": {revision if i == kind.nodes - 1 else 1}}}' '''
"""
    return f"""{text}
[[node]]
name = "alert"
after = ["step_{kind.nodes - 1}"]
trigger_rule = "one_failed"
operator = "shell"
params.command = "true"
"""


def _write(folder: Path, attempts: int) -> BigStore:
    definitions = folder / "definitions"
    definitions.mkdir(parents=True)
    days = attempts / sum(kind.runs_a_day * kind.nodes for kind in _KINDS)
    now, ids, landmarks = time.time(), Ids(SystemClock()), {}
    with open_store(folder / "store", create=True) as store:
        past, client = History(store), swale.Client(store)
        for i, kind in enumerate(_KINDS):
            zone = _ZONES[0 if kind.consumes or kind.name in ("orders", "payments") else i % 3]
            file = definitions / f"{kind.name}.toml"
            file.write_text(_definition(kind, zone))
            graph = swale.load_path(file)
            client.graphs.publish(graph)
            wanted = days * kind.runs_a_day
            if kind is _KINDS[-1]:
                wanted = (attempts - past.attempts) / kind.nodes
            times = firings(graph, max(int(wanted) + 2, _FEWEST_RUNS), now - 600)
            if i % 6 == 1:
                # Its oldest results are stale, and its daemon was once down for two firings.
                cut = len(times) // 3
                past.runs(swale.load_str(_definition(kind, zone, revision=1)), times[:cut])
                _miss(past.batch, graph, times[cut : cut + 2])
                times = times[cut + 2 :]
            failing = set(times[-2 - i * 5 :: -211])
            past.runs(graph, times, fails=failing.__contains__, logs_from=times[-2])
            if kind.partition == "daily" and i % 5 == 0:
                oldest, failed, complete = (_partition(graph, times[at]) for at in (0, -2, -1))
                backfill = _backfill(past.batch, graph, ids.new(), oldest, complete, now)
                landmarks = landmarks or {
                    "complete": complete,
                    "failed": failed,
                    "oldest": oldest,
                    "backfill": backfill,
                }
        past.batch.writes[keys.POOLS + "warehouse"] = writing.encode(2)
        past.flush()
    return BigStore("", past.attempts, sorted(kind.name for kind in _KINDS), str(definitions), **landmarks)


def _partition(graph: swale.Graph, firing: float) -> str:
    return firing_partition(cron(graph.schedule, graph.timezone), Blueprint(graph).grid, firing)[0]


def _miss(batch: Batch, graph: swale.Graph, times: list[float]) -> None:
    ends = times[0], times[-1]
    miss = MissRecord(
        graph.name, graph.name, "superseded", len(times), *ends, *(_partition(graph, end) for end in ends)
    )
    batch.writes[keys.miss(graph.name, graph.name, miss.last)] = writing.encode(miss)


def _backfill(batch: Batch, graph: swale.Graph, name: str, first: str, last: str, now: float) -> str:
    """A backfill that found nothing that it was asked to run."""
    plan, _ = plan_on_grid(Blueprint(graph).grid, first, last, now)
    version, options = Version(graph.hash, Place.of(graph)), BackfillOptions(rerun="stale")
    record = BackfillRecord(name, graph.name, plan, version, now, options, name)
    writing.put_backfill(batch, None, replace(record, state="complete", started_at=now, ended_at=now))
    return name


def _adopt(path: str | os.PathLike[str]) -> None:
    """Do what a daemon would, now: so each schedule's next firing lies ahead."""
    with open_store(path) as store:
        ledger, batch, now = Ledger(store), Batch(), time.time()
        for record in ledger.records(keys.GRAPHS, records.GraphRecord):
            blueprint = Blueprint(ledger.definition(record.published.definition))
            batch.writes[keys.graph(record.name)] = writing.encode(replace(record, adopted=record.published))
            writing.put_schedule(batch, None, declared(batch, ledger, None, blueprint, now))
        store.commit(batch)


if __name__ == "__main__":
    print(build(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1_000_000))
