"""Each command, as a whole process."""

import http.client
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress

import click

import swale
from benchmarks.bench import SWALE, until
from benchmarks.figures import verify
from benchmarks.width.scene import Scene, Step
from support import services
from swale.cli.root import swale as root


def names(group: click.Group = root, above: str = "swale") -> Iterator[str]:
    """Every command that there is."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from names(command, f"{above} {name}")
        else:
            yield f"{above} {name}"


_READS = """--version
schema
validate <file>
graph <graph>
status
status <graph>
status <hourly>
status <unpartitioned>
status <graph> --from <oldest>
status <graph> <failed>
why <graph>
why <graph> <failed> <node>
why <consumer> latest
logs <graph> <failed>
output <graph> latest <node>
assets
assets <graph>
assets <file>
assets <consumer>
assets <hourly>
backfills
backfills <backfill>
backfill <graph> --dry-run --start-date <oldest> --end-date <complete>
backfill <graph> --rerun stale --dry-run --start-date <oldest> --end-date <complete>
backfill <hourly> --dry-run --start-date <oldest> --end-date <complete>
queues
queues default
schedule list
schedule show <graph>"""

_WRITES = """init <folder>
run <file> --partition <day>
backfill <file> --start-date <other_day> --end-date <other_day>
publish <probe>
start probe <day>
cancel probe <day>
rerun <graph> <failed>
schedule create probe @yearly
schedule update <schedule> --cron @monthly
schedule pause <schedule>
schedule resume <schedule>
schedule trigger <graph>
schedule delete <schedule>
notify probe --test
unpublish probe"""


def tour(scene: Scene) -> Iterator[Step]:
    """The commands that can be repeated."""
    store = scene.store
    values = {field: getattr(store, field) for field in store.__struct_fields__}
    values |= {"file": scene.file, "probe": scene.probe, "folder": scene.bench.path("project")}
    values |= {"day": scene.unused_day(), "other_day": scene.unused_day()}
    for lines, reads in (_READS, True), (_WRITES, False):
        for line in lines.splitlines():
            words = [values[word[1:-1]] if word.startswith("<") else word for word in line.split()]
            name = f"swale {line.partition(' --start-date')[0]}"
            yield Step(name, scene.bench.swale(*words, store=store.path).seconds, reads)
            if line.startswith("schedule create"):
                with swale.Client(store.path) as client:
                    values["schedule"] = client.schedules.list(graph="probe").items[0].id


def once(scene: Scene) -> Iterator[Step]:
    """The servers, up to when they are ready, and the copy, whose time follows the store's size."""
    bench, store = scene.bench, scene.store.path
    began = time.perf_counter()
    with bench.daemon(store, "--retention", "forever", "--pool", "warehouse=2"):
        ready = time.perf_counter() - began
    yield Step("swale daemon until it has registered", ready)
    yield Step("swale ui until it answers", _ui(store))
    yield Step(
        "swale store copy", bench.swale("store", "copy", store, bench.path("copy"), store=store).seconds
    )


def _ui(store: str) -> float:
    port = services.free_port()

    def answers() -> bool:
        with suppress(ConnectionError), closing(http.client.HTTPConnection(services.HOST, port)) as client:
            client.request("GET", "/healthz")
            return client.getresponse().status == 200
        return False

    began = time.perf_counter()
    command = [SWALE, "ui", "--store", store, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            until("an answer from `swale ui`", lambda: server.poll() is not None or answers())
            verify("the exit status of `swale ui`", server.returncode, None)
            return time.perf_counter() - began
        finally:
            server.terminate()
