import os
import re

import pytest
from playwright.sync_api import expect

from support.browser import chromium, find_chromium
from support.command import held, shell
from support.lab import asset, define
from support.services import MissingProgram
from support.shop import LAST_NIGHT
from support.site import TOKEN
from swale.store.logs import LogWriter

RUN = f"/graphs/orders/runs/{LAST_NIGHT}"
SCRIPT = "<script>document.title = 'hacked'</script><img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    try:
        find_chromium()
    except MissingProgram as missing:
        (pytest.fail if os.environ.get("SWALE_REQUIRE_SERVICES") == "1" else pytest.skip)(str(missing))
    with chromium() as made:
        yield made


@pytest.fixture
def page(browser):
    """Its test fails if a script throws, the policy is broken, or anything is fetched from elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        made = context.new_page()
        made.on("pageerror", faults.append)
        made.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        made.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        made.on("request", lambda each: each.url.startswith("http://127.0.0.1:") or faults.append(each.url))
        yield made
    assert faults == []


def visit(page, site, path="/"):
    page.goto(f"{site.base_url}{path}{'&' if '?' in path else '?'}token={TOKEN}")


def serve(swale, page):
    """Start a real daemon with its server, and open the link that it prints."""
    daemon = swale.daemon("--ui", "--port", 0)
    page.goto(re.search(r"http\S+", daemon.says("token=").out)[0])


def click(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()


def look_again(page):
    """What coming back to the tab does, without waiting for the page's next look."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_the_morning_is_two_clicks(swale, page):
    load = f"if [ -e broken ]; then cat broken >&2; exit 1; fi; echo loading >&2; {held()}; echo loaded >&2"
    nodes = shell("extract"), shell("load", load, consumes=["extract"]), shell("report", consumes=["load"])
    swale("publish", swale.define(*nodes, name="orders", partition="daily"))
    swale.write("broken", f"no such table {SCRIPT}")
    serve(swale, page)
    assert "token" not in page.url
    swale("start", "orders", "20260915")

    click(page, "orders 2026-09-15 failed at load", "link")
    log = page.locator(".log")
    expect(log).to_contain_text(f"no such table {SCRIPT}")
    expect(log).to_be_in_viewport()
    expect(page).to_have_title("orders 2026-09-15: failed · swale")
    page.evaluate("window.neverReloaded = true")
    (swale.folder / "broken").unlink()
    click(page, "Rerun failed")

    expect(page.locator("#box-load")).to_have_class(re.compile("running"))
    expect(log).to_have_text("loading")
    swale.touch("gate")
    expect(log).to_have_text("loading loaded")
    expect(page.locator("#run-state")).to_have_text("complete")
    assert page.evaluate("window.neverReloaded")


def test_a_backfill_is_previewed_started_and_watched_to_its_end(swale, page):
    command = f'echo "{{{{ params.source }}}}" >> sources; {held()}'
    swale(
        "publish",
        swale.define(shell("a", command), name="days", partition="daily", params={"source": "live"}),
    )
    serve(swale, page)
    click(page, "days", "link")
    click(page, "Backfill…", "link")
    page.get_by_label("From").fill("2026-01-30")
    page.get_by_label("Through").fill("2026-01-01")
    expect(page.locator("#preview")).to_contain_text("is empty")
    page.get_by_label("Param source").fill("archive")
    page.get_by_label("Through").fill("2026-02-04")
    expect(page.locator("#preview")).to_contain_text("6 of 6 partitions will run")
    assert swale.json("backfills")["backfills"] == []

    click(page, "Start backfill")
    expect(page.locator(".day.running")).to_have_count(4)
    swale.touch("gate")
    expect(page.locator("#backfill-state")).to_have_text("complete")
    expect(page.locator("#progress")).to_contain_text("6 of 6 built")
    assert (swale.folder / "sources").read_text().split() == ["archive"] * 6


def test_a_run_is_started_and_cancelled_and_a_schedule_paused(swale, page):
    swale("publish", swale.define(shell("a", held()), name="days", partition="daily", schedule="0 0 29 2 *"))
    serve(swale, page)
    click(page, "days", "link")
    click(page, "Pause")
    click(page, "Resume")
    expect(page.locator("#toasts")).to_contain_text("Schedule days is active again")

    click(page, "Start a run…")
    page.get_by_role("textbox", name="Partition").fill("tomorrow")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is not among the daily partitions")
    page.get_by_role("textbox", name="Partition").fill("2026-03-01")
    page.keyboard.press("Enter")
    expect(page.locator("#box-a")).to_have_class(re.compile("running"))

    click(page, "Cancel run")
    click(page, "Go back")
    assert swale.json("status", "days", "20260301", code=None)["state"] == "active"
    click(page, "Cancel run")
    page.locator("#confirm-yes").click()
    expect(page.locator("#run-state")).to_have_text("cancelled")


def test_a_live_page_keeps_focus_scrolling_and_what_was_typed(lab, site, page):
    for index in range(30):
        lab.client.graphs.publish(define(f"g{index:02}", asset("a")))
    visit(page, site)
    page.keyboard.press("/")
    page.keyboard.type("g")
    expect(page).to_have_url(re.compile(r"/\?search=g$"))
    page.evaluate("scrollTo(0, 300)")
    lab.run(define("g29", asset("a")))
    look_again(page)
    expect(page.locator("#graph-g29 .cell.complete")).to_be_attached()
    assert page.evaluate("[scrollY, document.activeElement.value]") == [300, "g"]

    visit(page, site, "/graphs/g29")
    click(page, "Start a run…")
    page.get_by_role("textbox", name="Key").fill("half_typ")
    lab.run(define("g29", asset("a")), "other")
    look_again(page)
    expect(page.locator(".whole .cell")).to_have_count(2)
    page.keyboard.type("ed")
    expect(page.get_by_role("textbox", name="Key")).to_have_value("half_typed")


def test_a_followed_log_stays_text_and_lets_the_reader_scroll_up(lab, site, page):
    lab.begin(define("g", asset("a")))
    lab.advance(0.5)
    writer = LogWriter(lab.store, lab.started[0].name)
    writer.write(b"line\n" * 200)
    visit(page, site, "/graphs/g/runs/none")
    log, below = page.locator(".log"), "(log) => log.scrollHeight - log.scrollTop - log.clientHeight"
    writer.write(b"line\n" * 200 + SCRIPT.encode())
    expect(log).to_contain_text(SCRIPT)
    assert log.evaluate(below) < 2 and log.locator("*").count() == 0
    log.evaluate("(log) => log.scrollTo(0, 100)")
    writer.write(b"\nthe end")
    lab.advance(1)
    expect(page.locator("#run-state")).to_have_text("complete")
    expect(log).to_contain_text("the end")
    assert log.evaluate("(log) => log.scrollTop") == 100


def test_the_keyboard_alone_reaches_a_node_whose_link_can_be_shared(shop, page):
    visit(page, shop, RUN)
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.id") == "picture":
            break
    for key in "ArrowRight", "ArrowUp", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#node-name")).to_have_text("segments")
    expect(page.locator("#box-segments")).to_be_focused()
    assert page.url.endswith(f"{RUN}?node=segments")
    page.go_back()
    expect(page.locator("#node-name")).to_have_text("convert_currency")


def test_a_shared_link_asks_for_the_token_and_then_opens(shop, page):
    page.goto(f"{shop.base_url}{RUN}?node=segments")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#node-name")).to_have_text("segments")


def test_a_page_says_when_it_is_out_of_date(shop, page):
    visit(page, shop)
    for offline, text in (True, "Out of date, retrying"), (False, "Live"):
        page.context.set_offline(offline)
        look_again(page)
        expect(page.locator("#connection")).to_have_text(text)
        expect(page.locator("#graph-orders")).to_be_visible()


def test_no_page_is_wider_than_a_phone_or_a_tablet(shop, page):
    clipped = "(areas) => areas.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.id)"
    graph = [f"/graphs/orders{tab}" for tab in ("", "/calendar", "/runs", "/definition", "/backfill")]
    run = [f"{RUN}?view={view}" for view in ("graph", "timeline", "nodes")]
    for path in "/", *graph, *run, "/assets", "/backfills", "/schedules", "/schedules/orders":
        visit(page, shop, path)
        for width in 360, 920:
            page.set_viewport_size({"width": width, "height": 720})
            assert page.locator("html, .card").evaluate_all(clipped) == [], (path, width)


def test_the_theme_follows_the_system_until_one_is_chosen(shop, page):
    def is_dark():
        return (
            int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128
        )

    visit(page, shop)
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    click(page, "Switch between light and dark")
    page.reload()
    assert not is_dark()
