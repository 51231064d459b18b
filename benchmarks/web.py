"""Every page and API call on a million attempts, a run of 2,000 nodes, and the engine beside a busy page."""

import http.client
import json
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from statistics import median
from typing import Any
from unittest import mock

import swale
from benchmarks import big_store, workflows
from benchmarks.bench import SWALE, Bench, stopwatch, until
from benchmarks.big_store import BigStore
from benchmarks.figures import Figure, number, verify
from benchmarks.graphs import NAME, TRUE, from_nodes, successes
from benchmarks.published import publish, wait_for_adoption
from support.browser import chromium
from support.services import HOST, MissingProgram, free_port

_TOKEN = "benchmark"
_API = "/api/v1"
_ANSWER_MS = 100
_LARGE = f"/graphs/{NAME}/runs/none"


class _Visitor:
    """One connection, and the milliseconds of each answer on it by name."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, timeout=60)
        self.times: dict[str, list[float]] = defaultdict(list)
        self.asked: set[tuple[str, str]] = set()

    def ask(self, name: str, url: str, body: object = None) -> bytes:
        method, began = "GET" if body is None else "POST", time.perf_counter()
        data = None if body is None else json.dumps(body)
        self._connection.request(method, url, data, {"Authorization": f"Bearer {_TOKEN}"})
        response = self._connection.getresponse()
        answer = response.read()
        self.times[name].append((time.perf_counter() - began) * 1000)
        self.asked.add((method.lower(), url.partition("?")[0]))
        verify(f"whether {method} {url} worked ({answer[-200:]!r})", response.status in (200, 202), True)
        return answer

    def call(self, name: str, url: str, body: object = None) -> Any:
        return json.loads(self.ask(f"API: {name}", _API + url, body))

    def close(self) -> None:
        self._connection.close()


def measure(bench: Bench) -> Iterator[Figure]:
    with mock.patch.dict(os.environ, SWALE_TOKEN=_TOKEN):
        store = big_store.build(bench.path("store"), bench.size(1_000_000, 20_000))
        nodes = _large_graph(bench)
        from_nodes(bench, nodes).run(bench, store=store.path)
        with _ui(bench, store.path) as port:
            yield from _answers(bench, store, port)
            yield from _in_a_browser(port, len(nodes))
        yield from _engine(bench)


def _large_graph(bench: Bench) -> dict[str, dict[str, object]]:
    """The largest of `--workflows`, or else 2,000 nodes in eight layers."""
    files = sorted(bench.workflows.glob("*.tsv")) if bench.workflows else []
    layers = {
        f"t{i}": [f"t{i - 250}", f"t{i - 250 + (i + 1) % 2}"][: 2 - i % 2] * (i >= 250) for i in range(2000)
    }
    parents = max(map(workflows.read, files), key=len, default=layers)
    return {name: {**TRUE, "produces": name, "consumes": above} for name, above in parents.items()}


@contextmanager
def _ui(bench: Bench, store: str) -> Iterator[int]:
    port = free_port()
    command = [SWALE, "ui", "--store", store, "--port", str(port)]
    with subprocess.Popen(command, cwd=bench.folder, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            yield port
        finally:
            server.terminate()


def _answers(bench: Bench, store: BigStore, port: int) -> Iterator[Figure]:
    with closing(_Visitor(port)) as visitor:
        for _ in range(bench.size(9, 2)):
            for name, url in _pages(store).items():
                visitor.ask(f"Page: {name}", url)
            _calls(visitor, store)
        routes = visitor.call("OpenAPI", "/openapi.json")["paths"]
    for name, times in visitor.times.items():
        note = f"the fastest took {number(min(times))}, and the first {number(times[0])}"
        if len(times) > 1:
            yield Figure(name, median(times), "ms", at_most=_ANSWER_MS, note=note)
    left = [
        f"{method} {route}"
        for route, methods in routes.items()
        for method in methods
        if not any(
            how == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", route), url)
            for how, url in visitor.asked
        )
    ]
    yield Figure("API calls not timed", len(left), "", at_most=0, note=", ".join(left))


def _pages(store: BigStore) -> dict[str, str]:
    graph, run = f"/graphs/{store.graph}", f"/graphs/{store.graph}/runs/{store.failed}"
    kinds = {"daily": store.graph, "hourly": store.hourly, "roll-up": store.consumer, "large": NAME}
    pages = {"overview": "/", "health": "/healthz", "metrics": "/metrics"}
    for kind, name in (kinds | {"unpartitioned": store.unpartitioned}).items():
        pages |= {f"grid, {kind}": f"/graphs/{name}", f"runs, {kind}": f"/graphs/{name}/runs"}
        if kind in ("daily", "hourly", "roll-up"):
            pages[f"calendar, {kind}"] = f"/graphs/{name}/calendar"
    for kind, url in ("failed", run), ("large", _LARGE):
        pages |= {f"{kind} run, {view}": f"{url}?view={view}" for view in ("graph", "timeline", "nodes")}
    return pages | {
        "roll-up run": f"/graphs/{store.consumer}/runs/latest",
        "grid, oldest": f"{graph}?last={store.oldest}",
        "definition": f"{graph}/definition",
        "definition, large": f"/graphs/{NAME}/definition",
        "assets": "/assets",
        "assets of a graph": f"/assets?search={store.graph}.",
        "lineage of an asset": f"/assets?asset={store.graph}.table_1",
        "backfills": "/backfills",
        "backfill": f"/backfills/{store.backfill}",
        "new backfill, a week": f"{graph}/backfill",
        "new backfill, every day": f"{graph}/backfill?first={store.oldest}&last={store.complete}",
        "schedules": "/schedules",
        "schedule": f"/schedules/{store.graph}",
    }


def _calls(visitor: _Visitor, store: BigStore) -> None:
    call, graph, schedule = visitor.call, f"/graphs/{store.graph}", f"/schedules/{store.graph}"
    run = f"{graph}/runs/{store.complete}"
    node = f"{run}/nodes/{store.node}"
    for name in (
        "graphs",
        "troubles",
        "assets",
        "lineage",
        "backfills",
        "schedules",
        "engines",
        "pools",
        "health",
    ):
        call(name, f"/{name}")
    for name in "definition", "why", "grid", "calendar", "misses", "runs":
        call(name, f"{graph}/{name}")
    for name in "nodes", "timeline":
        call(name, f"{run}/{name}")
        call(f"{name}, large", f"{_LARGE}/{name}")
    for name in "members", "output", "log":
        call(name, f"{node}/{name}")
    visitor.ask("API: whole log", f"{_API}{node}/log.txt")
    backfill = f"/backfills/{store.backfill}"
    for name, url in {
        "graph": graph,
        "run": run,
        "node": node,
        "schedule": schedule,
        "backfill": backfill,
    }.items():
        call(name, url)
    call("upcoming", f"{schedule}/upcoming")
    for name in "pause", "resume", "trigger":
        call(name, f"{schedule}/{name}", {})
    call("start", f"{graph}/runs", {"partitions": [store.complete]})
    call("rerun", f"{graph}/runs/{store.failed}/rerun", {})
    call("request", f"/requests/{call('cancel', f'{graph}/runs/{store.failed}/cancel', {})['id']}")
    order = {"graph": store.graph, "start": store.oldest, "end": store.complete}
    call("preview a backfill", "/backfills/preview", order)
    backfill = f"/backfills/{call('start a backfill', '/backfills', order)['id']}"
    for name in "cancel", "resume", "cancel":
        call(f"{name} a backfill", f"{backfill}/{name}", {})


def _in_a_browser(port: int, nodes: int) -> Iterator[Figure]:
    painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    try:
        with chromium() as browser:
            page, url = browser.new_page(), f"http://{HOST}:{port}{_LARGE}"
            page.goto(f"{url}?token={_TOKEN}")
            verify("nodes that are drawn", page.locator("#stages .cell").count(), nodes)
            loads = [stopwatch(lambda: (page.goto(url), page.evaluate(painted))) for _ in range(5)]
            choices = [page.evaluate(_CHOOSE, index * 300) for index in range(5)]
    except MissingProgram:
        return
    yield Figure(f"In Chromium, opening a run of {nodes:,} nodes", median(loads) * 1000, "ms")
    yield Figure("In Chromium, choosing one of its nodes", median(choices), "ms")


_CHOOSE = """async (index) => {
  const cell = document.querySelectorAll("#stages .cell")[index], began = performance.now();
  cell.click();
  while (!cell.ariaCurrent) await new Promise(requestAnimationFrame);
  await new Promise(setTimeout);
  return performance.now() - began;
}"""


def _engine(bench: Bench) -> Iterator[Figure]:
    """The rate of `daemon --ui`, in turns with nobody watching and with the run's page being asked for."""
    store, port, size = bench.path("store"), free_port(), bench.size(2000, 300)
    audiences = {"nobody": (0, 0.0), "five open pages": (5, 1.0), "a client that never pauses": (1, 0.0)}
    rates = defaultdict(list)
    with swale.Client(store) as client:
        publish(client, NAME, {f"t{i}": TRUE for i in range(size)})
        with bench.daemon(store, "--ui", "--port", port):
            wait_for_adoption(client)
            with closing(_Visitor(port)) as visitor:
                visitor.ask("ready", "/")
            for turn in range(bench.size(9, 1)):
                for index, (name, (pages, pause)) in enumerate(audiences.items()):
                    key = f"r{turn}_{index}"
                    client.requests.start(NAME, [key])
                    with _watching(port, f"/graphs/{NAME}/runs/{key}", pages, pause):
                        until(
                            "the run's start",
                            lambda key=key: key in (run.partition for run in client.runs.list(NAME)),
                        )
                        run = client.runs.wait(NAME, key, 120)
                    verify("tasks that were recorded", successes(client, f"{NAME}/{key}"), size)
                    rates[name].append(size / (run.settled - run.requested).total_seconds())
    alone = rates.pop("nobody")
    yield Figure("Engine's rate, unwatched", median(alone), "tasks/s")
    for name, watched in rates.items():
        # Each is set against its neighbour in time, since the machine's own speed drifts.
        ratios = sorted(rate / unwatched for rate, unwatched in zip(watched, alone, strict=True))
        note = f"from {number(ratios[0])} to {number(ratios[-1])}"
        yield Figure(f"Engine's rate beside {name}", median(ratios), "x", at_least=0.9, note=note)


@contextmanager
def _watching(port: int, url: str, pages: int, pause: float) -> Iterator[None]:
    over = threading.Event()

    def watch() -> None:
        with closing(_Visitor(port)) as visitor:
            while not over.is_set():
                visitor.ask("page", url)
                over.wait(pause)

    threads = [threading.Thread(target=watch) for _ in range(pages)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()
        for thread in threads:
            thread.join()
