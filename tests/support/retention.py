"""Runs that leave traces, and counts of what is left of them."""

import json
from collections import Counter

from support.lab import asset, define
from swale.operators import tables
from swale.operators.job import Succeeded
from swale.store import keys

MINUTE, HOUR, DAY = 60, 3600, 86400
P = "20260901"
PIPELINE = asset("a"), asset("m", "a", each="[1, 2, 3]"), asset("z", "m")


def busy(lab):
    """An outcome that leaves a log, a table that it names, one that it does not, and a large output."""

    def attempt(job):
        lab.store.blobs.append(f"logs/{job.name}/0", job.name.encode())
        for file in "named", "stray":
            lab.store.blobs.append(tables.blob_name(job.name, file), b"rows")
        output = {"table": tables.marker(tables.blob_name(job.name, "named"), 1), "padding": "x" * 5000}
        return Succeeded(json.dumps(output).encode(), masked=json.dumps(output | {"padding": "***"}).encode())

    return attempt


def leave_traces(lab):
    lab.outcomes.update(dict.fromkeys("amz", busy(lab)))


def kinds(lab):
    """How many records, and how many blobs, there are of each kind."""
    names = [key for key, _ in lab.store.dump()] + list(lab.store.blobs.names())
    return Counter(name.partition("/")[0] for name in names)


def start(lab, partition, graph="g"):
    ticket = lab.client.requests.start(graph, [partition])
    lab.advance(MINUTE)
    return ticket


def expired(lab, partition, graph="g"):
    return lab.client.runs.summary(graph, partition).expired


def remains(lab, graph="g"):
    return [key.rpartition("/")[2] for key, _ in lab.store.scan(keys.expired_runs(graph))]


def until_time(lab, time):
    lab.advance(time - lab.clock.now())


def assert_whole(lab, partition=P):
    """Each output that a reader is offered can be read, with its tables; so can each log."""
    for node in lab.detail("g", partition).nodes:
        if node.state == "succeeded":
            for raw in False, True:
                lab.client.output("g", partition, node.name, raw=raw)
    for member in range(len(lab.client.runs.members("g", partition, "m"))):
        assert lab.client.runs.members("g", partition, "m")[member].state == "succeeded"


def built_twice(lab):
    """A partition with a superseded attempt of each task, one day before it expires."""
    leave_traces(lab)
    graph = define("g", *PIPELINE, partition="daily")
    lab.client.graphs.publish(graph)
    lab.run(graph, P)
    lab.run(graph, P, rerun="all")
    lab.take_started()
    lab.clock.advance(DAY - 10)
    return graph
