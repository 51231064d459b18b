import json

import pytest

import swale
from support.flights import ROOT
from support.http_server import HttpServer, Reply


@pytest.fixture
def client(tmp_path):
    with swale.Client(tmp_path / "store") as made:
        yield made


def run_orders(client, monkeypatch, *replies):
    with HttpServer(*replies) as service:
        monkeypatch.setenv("ORDERS_API", service.url)
        monkeypatch.setenv("ORDERS_TOKEN", "a-token-for-the-test")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        state = client.run(ROOT / "examples/orders_daily.toml", "20260915").run.state
    return state, service.requests


def test_the_local_graph_passes_a_value_on(client):
    assert client.run(ROOT / "examples/local.toml").run.state == "complete"
    assert client.output("local", "none", "second") == {"rows": 42}


@pytest.mark.parametrize("orders", [[{"id": 1, "note": 'it\'s "id" $(exit 1)'}, {"id": 2}], []])
def test_orders_are_counted_and_loaded_without_an_alert(client, monkeypatch, orders):
    state, (fetch, load) = run_orders(client, monkeypatch, Reply(body=orders), Reply())

    assert state == "complete"
    assert fetch.path.startswith("/orders?from=2026-09-15T00")
    assert fetch.headers["Authorization"] == "Bearer a-token-for-the-test"
    assert (load.path, json.loads(load.body)) == ("/loads", {"day": "2026-09-15", "rows": len(orders)})


def test_a_failed_fetch_of_orders_raises_the_alert(client, monkeypatch):
    state, (_, alert) = run_orders(client, monkeypatch, Reply(403), Reply())

    assert state == "failed"
    assert (alert.path, json.loads(alert.body)["partition"]) == ("/alerts", "20260915")
