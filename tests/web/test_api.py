import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.lab import asset, broken, define, flaky, ok
from support.shop import ERROR, FAILING_LOG, LAST_NIGHT
from swale.store.logs import LogWriter

RUN = f"/graphs/orders/runs/{LAST_NIGHT}"


def test_the_morning_can_be_read_through_the_api(shop):
    late, failed = shop.api("/troubles")["items"]
    assert (late["graph"], late["kind"]) == ("finance", "late")
    assert (failed["graph"], failed["partition"], failed["text"]) == ("orders", LAST_NIGHT, ERROR)
    assert shop.api(f"{RUN}/nodes/{failed['node']}/log")["text"] == FAILING_LOG
    assert shop.get(f"/api/v1{RUN}/nodes/{failed['node']}/log.txt").text == FAILING_LOG
    blocked = shop.api(f"{RUN}/nodes", state="blocked")["items"]
    assert [node["reason"]["names"] for node in blocked] == [["convert_currency"]] * 2
    waiting = shop.api("/graphs/finance/why", partition="latest", node="ledger")["nodes"]
    assert waiting[0]["reason"]["names"] == [f"orders/{LAST_NIGHT}"]


def test_a_partition_is_taken_in_any_spelling(shop):
    found = [shop.api(f"/graphs/orders/runs/{key}") for key in (LAST_NIGHT, "2026-09-15", "latest")]
    assert [run["partition"] for run in found] == [LAST_NIGHT] * 3


@pytest.mark.parametrize(
    "path",
    [
        "/graphs",
        "/assets",
        "/lineage",
        "/schedules",
        f"{RUN}/nodes",
        f"{RUN}/timeline",
        "/pools",
        "/troubles",
        "/graphs/exports/runs/latest/nodes/upload/members",
    ],
)
def test_pages_of_a_list_add_up_to_the_whole(shop, path):
    whole = shop.api(path)
    assert len(whole["items"]) == whole["total"] > 1
    pages = [shop.api(path, page=number + 1, per_page=1)["items"] for number in range(whole["total"] + 1)]
    assert [item for page in pages for item in page] == whole["items"]


@pytest.mark.parametrize("graph", ["orders", "exports"])
def test_runs_are_paged_newest_first_to_the_oldest(shop, graph):
    path = f"/graphs/{graph}/runs"
    page = shop.api(path, limit=2)
    found = page["items"]
    while page["next"]:
        page = shop.api(path, limit=2, before=page["next"])
        found += page["items"]
    keys = [run["partition"] for run in found]
    assert keys == sorted(set(keys), reverse=True)
    assert len(keys) == sum(shop.api(f"/graphs/{graph}")["counts"].values()) > 2


@pytest.mark.parametrize(
    ("path", "query", "status", "said"),
    [
        ("/graphs/order", {}, 404, "did you mean `orders`"),
        (f"{RUN}/nodes/dashbord", {}, 404, "did you mean `dashboard`"),
        (f"{RUN}/nodes/dashboard/log", {}, 404, "does not have an attempt"),
        (f"{RUN}/nodes/dashboard/output", {}, 404, "has no output"),
        ("/graphs/exports/calendar", {}, 400, "has no `partition`"),
        ("/graphs", {"per_page": 501}, 400, "`per_page`"),
        ("/nothing/here", {}, 404, "there is nothing at"),
        ("/nothing", {}, 404, "there is nothing at"),
    ],
)
def test_a_mistake_is_answered_with_its_status_and_what_is_wrong(shop, path, query, status, said):
    assert said in shop.api(path, status, **query)["error"]


def test_a_run_is_started_cancelled_and_rerun(lab, site):
    lab.client.graphs.publish(define("g", asset("a"), partition="daily", params={"rows": 1}))
    ticket = site.act("/graphs/g/runs", {"partitions": ["2026-09-01"], "params": {"rows": "5"}})
    assert (ticket["engine_alive"], site.api(f"/requests/{ticket['id']}")["answer"]) == (False, None)
    lab.daemon()
    assert site.api(f"/requests/{ticket['id']}")["answer"]["text"] == "started 20260901"
    run = "/graphs/g/runs/20260901"
    assert site.api(run)["params"] == {"rows": 5}
    for action, body, state in ("cancel", None, "cancelled"), ("rerun", None, "complete"):
        site.act(f"{run}/{action}", body)
        lab.advance(5)
        assert site.api(run)["state"] == state
    site.act(f"{run}/rerun", {"node": "a"})
    lab.advance(5)
    assert [each["state"] for each in site.api(f"{run}/nodes/a")["attempts"]] == [
        "cancelled",
        *["succeeded"] * 2,
    ]
    assert "does not have an active run" in site.act(f"{run}/cancel", status=409)["error"]
    assert "unknown field `nodes`" in site.act(f"{run}/rerun", {"nodes": "a"}, 400)["error"]


def test_a_schedule_is_paused_resumed_and_triggered(lab, site):
    lab.period = 600
    lab.client.graphs.publish(define("g", asset("a"), partition="daily", schedule="0 2 * * *"))
    lab.daemon()
    assert site.act("/schedules/g/pause", status=200)["state"] == "paused"
    lab.advance(3 * 3600)
    assert site.act("/schedules/g/resume", status=200)["state"] == "active"
    (miss,) = site.api("/graphs/g/misses")["items"]
    assert (miss["reason"], miss["first_partition"]) == ("paused", "20260915")
    assert "the schedule was paused" in site.page("/schedules").text
    assert site.act("/schedules/g/trigger")["partitions"] == ["20260915"]
    lab.advance(5)
    assert lab.runs("g") == {"20260915": "complete"}
    assert [each["partition"] for each in site.api("/schedules/g/upcoming", count=2)] == [
        "20260916",
        "20260917",
    ]


def test_a_backfill_is_previewed_left_to_a_daemon_cancelled_and_resumed(lab, site):
    graph = define("g", asset("a"), partition="daily")
    lab.client.graphs.publish(graph)
    lab.run(graph, "20260902")
    order = {"graph": "g", "start": "2026-09-01", "end": "2026-09-04", "max_parallel": 1}
    assert site.act("/backfills/preview", order, 200)["selected"] == 3
    assert site.api("/backfills")["items"] == []
    started = site.act("/backfills", order)
    path = f"/backfills/{started['id']}"
    assert (started["engine_alive"], site.api(path)["backfill"]["state"]) == (False, "queued")
    lab.daemon()
    site.act(f"{path}/cancel")
    lab.advance(5)
    assert site.api(path)["backfill"]["state"] == "cancelled"
    site.act(f"{path}/resume")
    lab.advance(10)
    report = site.api(path, offset=3, limit=2)
    assert (report["summary"]["succeeded"], report["options"]["max_parallel"]) == (4, 1)
    assert [each["key"] for each in report["partitions"]] == ["20260904"]


def test_a_log_is_followed_without_cutting_a_character_or_a_colour(lab, site):
    lab.begin(define("g", asset("a")))
    lab.advance(0.5)
    writer, text, offset = LogWriter(lab.store, lab.started[0].name), "", 0
    for byte in "\x1b[1;31mgrüße 🌊\x1b[0m\n".encode():
        writer.write(bytes([byte]))
        part = site.api("/graphs/g/runs/none/nodes/a/log", offset=offset)
        text, offset = text + part["text"], part["next"]
        assert not part["ended"]
    assert text == "grüße 🌊\n"
    writer.write(b"\xf0\x9f")
    lab.advance(1)
    last = site.api("/graphs/g/runs/none/nodes/a/log", offset=offset)
    assert (last["text"], last["ended"]) == ("\N{REPLACEMENT CHARACTER}", True)


def test_each_attempt_and_member_has_its_own_log(lab, site):
    def attempt(job):
        LogWriter(lab.store, job.name).write(b"%s try %d" % (job.item, job.attempt))
        return broken() if job.item == b"30" else flaky() if job.attempt == 1 else ok()

    lab.outcomes |= {"items": ok([10, 20, 30]), "m": attempt}
    lab.run(define("g", asset("items"), asset("m", "items", each="{{ upstream.items }}", retries=1)))
    log = "/graphs/g/runs/none/nodes/m/log"
    assert [site.api(log, member=1, **more)["text"] for more in ({}, {"attempt": 1})] == [
        "20 try 2",
        "20 try 1",
    ]
    assert "30 try 1" in site.page("/graphs/g/runs/none").text


def test_metrics_are_what_prometheus_parses(shop):
    response = shop.get("/metrics")
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    found = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }
    wanted = {
        ("swale_healthy",): 1,
        ("swale_runs", "orders", "complete"): 4,
        ("swale_runs", "orders", "failed"): 1,
        ("swale_graph_last_run_failed", "orders"): 1,
        ("swale_graph_late_seconds", "finance"): 3920,
        ("swale_graph_late_seconds", "orders"): 0,
        ("swale_graph_paused", "exports"): 1,
        ("swale_graph_next_firing_timestamp_seconds", "orders"): 1_789_610_400,
        ("swale_pool_size", "warehouse"): 2,
        ("swale_pool_tasks", "default", "running"): 1,
        ("swale_pool_tasks_ended_total", "default", "failed"): 1,
        ("swale_engines", "daemon"): 1,
    }
    assert {key: found.get(key) for key in wanted} == pytest.approx(wanted, abs=0.01)
