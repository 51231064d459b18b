"""Each `Client` call, on a client that is open."""

import time
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from types import GeneratorType
from typing import Any

import swale
from benchmarks.width.scene import Scene, Step
from swale.flow import Status


def names() -> Iterator[str]:
    """Every public method of the client and of its parts."""
    for name, member in vars(swale.Client).items():
        if isinstance(member, cached_property):
            part = type(getattr(swale.Client(), name))
            yield from (f"client.{name}.{method}" for method in vars(part) if not method.startswith("_"))
        elif not name.startswith("_"):
            yield f"client.{name}"


class _Caller:
    """Makes a call by its name, and keeps its time."""

    def __init__(self, client: swale.Client, *, reads: bool) -> None:
        self._client = client
        self._reads = reads
        self.steps: list[Step] = []

    def __call__(self, name: str, *arguments: object, **keywords: object) -> Any:
        method = attrgetter(name.split()[0])(self._client)
        began = time.perf_counter()
        result = method(*arguments, **keywords)
        if isinstance(result, GeneratorType):
            result = list(result)
        self.steps.append(Step(f"client.{name}", time.perf_counter() - began, self._reads))
        return result


def tour(scene: Scene) -> Iterator[Step]:
    """The reads, and then the writes."""
    client = swale.Client(scene.store.path)
    client.engines()
    for calls, reads in (_read_runs, True), (_read_graphs, True), (_read_plans, True), (_write, False):
        call = _Caller(client, reads=reads)
        calls(call, scene)
        yield from call.steps


def _read_runs(call: _Caller, scene: Scene) -> None:
    store = scene.store
    run = store.graph, store.failed
    call("runs.list", store.hourly)
    call("runs.list unpartitioned", store.unpartitioned)
    call("runs.summary", *run)
    call("runs.reason", *run)
    call("runs.wait", *run)
    call("runs.node", *run, store.node)
    call("runs.members", "probe", "none", "mapped")
    call("why", *run, store.node)
    call("output", store.graph, "latest", store.node)
    call("logs.read", call("logs.sources", *run)[0])
    call("logs.chunks", call("logs.sources", *run)[0])
    call("logs.stream", *run)
    probe = call("runs.get mapped", "probe", "none")
    call("nodes.members", probe, probe.nodes[0])
    call("nodes.first_member", probe, "mapped", Status.FAILED)
    detail = call("runs.get", *run)
    call("nodes.list", detail)
    call("nodes.timeline", detail)


def _read_graphs(call: _Caller, scene: Scene) -> None:
    store = scene.store
    for name in (
        "engines",
        "metrics",
        "graphs.list",
        "queues.list",
        "overview.cards",
        "overview.troubles",
        "daemons",
        "has_store",
    ):
        call(name)
    for name in "graphs.get", "overview.card", "partitions.grid", "partitions.calendar":
        call(name, store.graph)
    call("graphs.definition", store.graph)
    call("queues.dead", "default")
    call("assets.list")
    call("assets.list consumer", store.consumer)
    call("lineage.states", call("lineage.list"))


def _read_plans(call: _Caller, scene: Scene) -> None:
    store = scene.store
    for name in "schedules.list", "schedules.list_due", "schedules.latest_misses", "backfills.list":
        call(name)
    for name in "schedules.find", "schedules.get", "schedules.upcoming", "schedules.misses":
        call(name, store.graph)
    call("backfills.get", store.backfill)
    call("backfills.count", call("backfills.resume", store.backfill))
    call("backfills.preview", call("backfills.plan", store.graph, store.oldest, store.complete))


def _write(call: _Caller, scene: Scene) -> None:
    store = scene.store
    call("run", scene.file, scene.unused_day())
    call("graphs.publish", scene.probe)
    call("notify_test", "probe")

    ticket = call("requests.start", "probe", [day := scene.unused_day()])
    call("requests.answer", ticket.id)
    call("requests.wait", ticket.id, 0)
    call("requests.cancel", "probe", day)
    call("requests.rerun", store.graph, store.failed)

    schedule = call("schedules.create", "probe", "@yearly").id
    call("schedules.pause", schedule)
    call("schedules.resume", schedule)
    call("schedules.trigger", schedule)
    due = call("schedules.update", schedule, "* * * * * *").next_trigger_at
    time.sleep(max(due.timestamp() - time.time(), 0))
    call("schedules.fire_due", schedule, due)
    call("schedules.delete", schedule)
    call("graphs.unpublish", "probe")

    day = scene.unused_day()
    prepared = call("backfills.plan file", scene.file, day, day)
    call("backfills.cancel", call("backfills.detach", prepared))
    call("backfills.run", call("backfills.plan file", scene.file, day, day))
    call("close")
