"""Answers that cover every graph, on a bucket, where each read is a slow request."""

import threading

import pytest

import swale
from support.lab import asset, broken, define
from swale.store import keys
from swale.store.copying import copy_store

GRAPHS = [f"g{number}" for number in range(6)]
QUESTIONS = {
    "graphs": lambda client: client.graphs.list(),
    "cards": lambda client: client.overview.cards(),
    "troubles": lambda client: client.overview.troubles(),
    "metrics": lambda client: client.metrics(),
    "assets": lambda client: client.assets.list(),
    "lineage": lambda client: client.lineage.states(client.lineage.list()),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_graphs_of_a_bucket_are_read_side_by_side_to_the_same_answer(
    lab, new_location, opened, monkeypatch, question
):
    for name in GRAPHS:
        lab.outcomes[f"a_{name}"] = [broken(f"no rows for {name}")]
        for day in "20260901", "20260902":
            lab.run(define(name, asset(f"a_{name}"), partition="daily"), day)
    location = new_location("s3")
    copy_store(lab.client.connection.location, location)
    bucket, unread = opened(location), {keys.runs(name) for name in GRAPHS}
    scan, all_there = bucket.scan, threading.Barrier(len(GRAPHS), timeout=20)

    def scan_with_the_others(prefix, **options):
        if prefix in unread:
            unread.remove(prefix)
            all_there.wait()
        return scan(prefix, **options)

    monkeypatch.setattr(bucket, "scan", scan_with_the_others)
    ask = QUESTIONS[question]
    assert ask(swale.Client(bucket, clock=lab.client.connection.clock)) == ask(lab.client)
    assert not unread
