import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.lab import asset, broken, define, ok
from support.shop import ERROR, LAST_NIGHT
from support.site import Page, site_of
from swale import Client
from swale.client import backfills
from swale.store.logs import LogWriter
from swale.web.rendering import STATIC

RUN = f"/graphs/orders/runs/{LAST_NIGHT}"


def crawl(site):
    """Follow one link of each kind from the overview on, and give the pages by their URLs."""
    pages, kinds, pending = {}, set(), ["/"]
    while pending:
        url = pending.pop()
        parts = urlsplit(url)
        query = {name + value * (name in ("view", "tab")) for name, value in parse_qsl(parts.query)}
        kind = re.sub(r"(?<=/runs/).*", "", parts.path), frozenset(query - {"search"})
        if kind not in kinds and len(query) < 3 and not url.startswith("#"):
            kinds.add(kind)
            response = site.get(url)
            assert response.status_code == 200, url
            if response.headers["content-type"].startswith("text/html"):
                pages[url] = Page(response.text)
                pending += pages[url].values("href") + pages[url].values("src")
    return pages


def test_every_link_leads_to_a_page_of_this_server(shop):
    pages = crawl(shop)
    assert len(pages) > 60
    for url, page in pages.items():
        assert all(re.match("/[^/]|/$|#", link) for link in page.values("href") + page.values("src")), url
        assert page.values("style") == [], url
        assert len(page.values("id")) == len(set(page.values("id"))), url


def test_the_static_files_name_no_other_host():
    named = {url for file in STATIC.iterdir() for url in re.findall(r"\w*:?//[\w.]+", file.read_text())}
    assert named == {"http://www.w3.org"}


def test_each_state_has_a_sign_of_its_own():
    signs = re.findall(r"--sign: (?:none|.*? d='(.*?)')", (STATIC / "states.css").read_text())
    assert len(signs) == len(set(signs)) >= 12


def test_the_overview_leads_to_the_failing_log(shop):
    overview = shop.page("/")
    assert "finance 2026-09-15 is late" in overview.text
    assert f"{RUN}?node=convert_currency" in overview.values("href")
    run = shop.page(RUN)
    assert "13 rates found, 14 wanted" in run.text and ERROR.replace("`", "") in run.text


def test_a_waiting_node_says_why_and_leads_to_what_it_waits_for(shop):
    page = shop.page(f"/graphs/finance/runs/{LAST_NIGHT}")
    assert "It waits for orders.daily_sales: 20260915 is not built" in page.text
    assert RUN in page.values("href")


def test_a_link_chooses_an_earlier_attempt(shop):
    assert "Attempt 1: the shop's database timed out" in shop.page(f"{RUN}?node=raw_orders&attempt=1").text


def test_the_calendar_leads_to_a_backfill_of_what_is_stale(shop):
    (link,) = (
        href for href in shop.page("/graphs/inventory/calendar").values("href") if "rerun=stale" in href
    )
    preview = shop.page(link)
    assert "2 of 2 partitions will run" in preview.text and preview.values("class").count("day stale") == 2


def test_a_preview_of_many_runs_says_how_far_it_has_counted(lab, site, monkeypatch):
    monkeypatch.setattr(backfills, "_BRIEF", 2)
    lab.client.graphs.publish(define("g", asset("a"), partition="daily"))
    lab.backfill(lab.client.backfills.plan("g", "2024-01-01", "2024-01-03"))
    page = site.page("/graphs/g/backfill?start=2024-01-01&end=2024-01-09")
    assert "0 of the oldest 2 partitions will run. All 9 are judged when it starts" in page.text
    assert page.values("disabled") == []
    assert "3 of 3in its latest pass" in site.page("/backfills").text


def test_a_partition_without_a_run_offers_to_start_it(shop):
    page = shop.page("/graphs/orders/runs/2020-01-01")
    assert page.values("data-body") == ['{"partitions": ["20200101"]}']


def test_a_page_that_has_not_changed_is_not_sent_again(lab, site):
    lab.run(define("g", asset("a")))
    known = {"If-None-Match": site.get("/").headers["etag"]}
    assert site.get("/", headers=known).status_code == 304
    lab.run(define("h", asset("a")))
    assert site.get("/", headers=known).status_code == 200


def test_a_store_that_is_yet_to_be_made_is_explained_and_not_created(tmp_path):
    store = tmp_path / "store"
    with Client(store) as client, site_of(client) as site:
        assert f"There is no store at {store} yet" in site.page("/").text
        for name in "assets", "backfills", "schedules":
            assert f"No {name} yet" in site.page(f"/{name}").text
        for name in "graphs", "troubles", "assets", "lineage", "backfills", "schedules", "engines", "pools":
            assert site.api(f"/{name}")["items"] == []
        assert (site.get("/healthz").status_code, site.get("/metrics").status_code) == (200, 200)
        assert not store.exists()
        with Client(store) as other:
            other.graphs.publish(define("first", asset("a"), partition="daily"))
        assert "No daemon is alive" in site.page("/").text
        assert "/graphs/first/calendar" in crawl(site)


def test_a_rerun_takes_up_a_definition_that_was_mended_meanwhile(lab, site):
    lab.outcomes["a"] = lambda job: ok() if job.node.params["command"] == "mended" else broken()
    lab.run(define("g", asset("a")))
    lab.client.graphs.publish(define("g", asset("a", params={"command": "mended"})))
    (button,) = (
        found for _, found in site.page("/graphs/g/runs/none").elements if found.get("id") == "rerun"
    )
    site.post(button["data-post"], content=button["data-body"]).raise_for_status()
    lab.daemon()
    lab.advance(5)
    assert lab.runs("g") == {"none": "complete"}


def test_a_run_that_retention_has_thinned_is_still_shown(lab, site):
    lab.period = 600
    lab.run(define("g", asset("a"), partition="daily"), "20260901")
    lab.daemon(retention=3600.0)
    lab.advance(3 * 3600)
    assert "Retention has removed" in site.page("/graphs/g/runs/20260901").text
    crawl(site)


@pytest.mark.parametrize("shape", ["wide", "deep"])
def test_a_large_run_is_shown_in_bounded_space_with_its_failure(lab, site, shape):
    size = 4000
    nodes = [asset(f"n{i}", *[f"n{i - 1}"] * (shape == "deep" and i > 0)) for i in range(size)]
    failing = "n3999" if shape == "wide" else "n5"
    lab.outcomes[failing] = broken()
    lab.finish(lab.begin(define("g", *nodes), concurrency=size))
    titles = site.page("/graphs/g/runs/none").values("title")
    assert f"{failing}: failed" in titles and 2900 < len(titles) < 3100
    for url in "/runs/none?view=timeline&all=true", "/runs/none?view=nodes", "", "/definition":
        assert len(site.page(f"/graphs/g{url}").html) < 100_000
    assert len(site.page("/assets?asset=g.n7").html) < 100_000


def test_a_member_that_retention_has_removed_is_not_found(lab, site):
    lab.period = 600
    lab.outcomes["a"] = ok([1, 2])
    lab.run(define("g", asset("a"), asset("b", "a", each="{{ upstream.a }}"), partition="daily"), "20260901")
    url = "/graphs/g/runs/20260901?node=b&member=1"
    assert "b[1]" in site.page(url).text
    lab.daemon(retention=3600.0)
    lab.advance(3 * 3600)
    assert "does not have a member 1" in site.page(url, 404).text


def test_a_long_log_and_a_large_output_are_cut_and_lead_to_the_whole(lab, site):
    def talk(job):
        LogWriter(lab.store, job.name).write(b"first\n" + b"line\n" * 500_000 + b"the very last\n")
        return ok(list(range(100_000)))

    lab.outcomes["a"] = talk
    lab.run(define("g", asset("a")))
    log, output = (site.page(f"/graphs/g/runs/none?tab={tab}") for tab in ("log", "output"))
    assert "the very last" in log.text and max(len(log.html), len(output.html)) < 150_000
    (whole_log,), (whole_output,) = (
        [url for url in page.values("href") if "/nodes/" in url] for page in (log, output)
    )
    assert len(site.get(whole_log).content) == 2_500_020
    assert site.get(whole_output).json()["output"] == list(range(100_000))


@pytest.mark.parametrize("key", ["20251102T00", "20251102T01", "20251102T01b"])
def test_the_form_for_one_partition_plans_just_that_where_the_clocks_repeat(lab, site, key):
    lab.client.graphs.publish(define("g", asset("a"), partition="hourly", timezone="America/New_York"))
    page = site.page(f"/graphs/g/backfill?first={key}&last={key}")
    assert ("datetime-local" in page.values("type")) == key.endswith("00")
    (order,) = page.values("data-body")
    preview = site.post("/api/v1/backfills/preview", content=order).json()
    assert [each["key"] for each in preview["report"]["partitions"]] == [key]
