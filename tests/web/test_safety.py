import pytest

from support.command import shell
from support.lab import asset, broken, define, ok
from support.site import site_of
from swale import Client
from swale.store.logs import LogWriter

MARKUP = """</pre>"'><script>alert(1)</script><img src=x onerror=alert(1)>`<b onclick=x>`"""


def test_what_users_and_their_programs_wrote_is_text_on_every_page(lab, site):
    def fail(job):
        LogWriter(lab.store, job.name).write(MARKUP.encode())
        return broken(MARKUP)

    node = asset("a", description=MARKUP, params={"command": f"# {MARKUP}"})
    graph = define("g", node, asset("b"), partition="daily", description=MARKUP, params={"p": MARKUP})
    lab.outcomes |= {"a": fail, "b": ok({MARKUP: MARKUP})}
    lab.client.graphs.publish(graph)
    name = lab.backfill(
        lab.client.backfills.plan("g", "2026-09-15", "2026-09-15", params={"p": MARKUP})
    ).backfill.id
    run = "/graphs/g/runs/20260915"
    urls = ["/", "/graphs/g", "/assets", "/assets?asset=g.a", f"/backfills/{name}", run]
    urls += [f"/graphs/g/{tab}" for tab in ("calendar", "runs", "definition", "backfill")]
    urls += [
        f"{run}?{query}" for query in ("view=nodes", "view=timeline", "tab=definition", "node=b&tab=output")
    ]
    urls += [f"/?search={MARKUP}", f"/graphs/g/backfill?start={MARKUP}&params.p={MARKUP}"]
    for page in [*map(site.page, urls), site.page(f"{run}?node={MARKUP}", 404)]:
        assert "&lt;script&gt;alert(1)" in page.html
        assert all(source.startswith("/static/") for source in page.values("src"))
        assert all("src" in found for tag, found in page.elements if tag == "script")
        assert not [name for _, found in page.elements for name in found if name.startswith("on")]
    assert site.get(f"/api/v1{run}/nodes/a/log.txt").headers["content-type"].startswith("text/plain")


def test_secrets_of_a_real_run_are_nowhere_to_be_seen(swale):
    secrets = "from-the-environment", "in-a-command", "in-a-default", "in-a-param", "in-a-header"
    file = swale.define(
        shell("a", 'echo "$DB_PASSWORD" >&2; echo "\\"$DB_PASSWORD\\""  # pg://me:in-a-command@db/x'),
        shell("b", 'echo "$DB_PASSWORD" >&2; exit 3', consumes=["a"]),
        '[[node]]\nname = "c"\nafter = ["b"]\noperator = "http"\n'
        'params = { url = "{{ params.hook }}", headers = { Authorization = "Bearer in-a-header" } }',
        params={"hook": "https://me:in-a-default@example.invalid/", "dsn": ""},
    )
    given = "--param", "dsn=pg://me:in-a-param@db/x"
    swale("run", file, *given, env={"DB_PASSWORD": secrets[0]}, code=1)
    run = "/graphs/g/runs/none"
    urls = ["/", "/graphs/g", "/graphs/g/runs", "/graphs/g/definition", "/graphs/g/backfill", "/assets"]
    urls += [f"{run}?node={node}&tab={tab}" for node in "abc" for tab in ("log", "output", "definition")]
    calls = [
        "/graphs",
        "/troubles",
        "/graphs/g",
        "/graphs/g/definition",
        "/graphs/g/grid",
        run,
        f"{run}/nodes",
    ]
    calls += [f"{run}/nodes/a/{what}" for what in ("log", "log.txt", "output?raw=true")]
    with Client(swale.store) as client, site_of(client) as site:
        for url in urls + [f"/api/v1{call}" for call in calls]:
            response = site.get(url).raise_for_status()
            assert [secret for secret in secrets if secret in response.text] == [], url
        assert site.api(f"{run}/nodes/a/output") == {"output": "***"}
        assert site.api(run)["params"] == {"dsn": "pg://me:***@db/x"}
        assert "# pg://me:***@db/x" in site.page("/graphs/g/definition").text


def test_an_alert_url_that_was_written_out_shows_only_its_scheme(lab, site):
    lab.client.graphs.publish(define("g", asset("a"), notify=["slack://one/two/three", "{{ env.ALERTS }}"]))
    assert site.api("/graphs/g/definition")["graph"]["notify"] == ["slack://***", "{{ env.ALERTS }}"]


def test_the_pages_and_the_api_mask_the_params_of_a_schedule_and_of_its_run(lab, site):
    lab.client.graphs.publish(define("g", asset("a"), params={"api_token": "", "region": ""}))
    given = {"api_token": "hunter2hunter2", "region": "north"}
    schedule = lab.client.schedules.create("g", "@daily", params=given)
    lab.daemon()
    lab.answer(lab.client.schedules.trigger(schedule.id))
    for url in f"/schedules/{schedule.id}", "/graphs/g/runs/latest":
        page = site.page(url)
        assert "north" in page.text
        assert "hunter2" not in page.html
    for call in "/schedules", "/graphs", "/graphs/g", "/graphs/g/runs", "/graphs/g/runs/latest":
        assert '{"api_token":"***","region":"north"}' in site.get(f"/api/v1{call}").text, call


def test_a_password_that_is_typed_into_a_backfill_reaches_it_unmasked(lab, site):
    lab.client.graphs.publish(define("g", asset("a"), partition="daily", params={"dsn": ""}))
    (order,) = site.page("/graphs/g/backfill?params.dsn=pg://me:typed@db/x").values("data-body")
    site.post("/api/v1/backfills", content=order).raise_for_status()
    lab.daemon()
    assert lab.started[0].run.params == {"dsn": "pg://me:typed@db/x"}


@pytest.fixture
def pipeline(swale):
    """A Python definition that leaves a mark whenever it is imported."""
    text = """
        import pathlib, swale

        pathlib.Path(__file__).with_name("imported").touch()
        dag = swale.Dag("g", partition="daily")

        @dag.asset
        def a() -> int:
            raise swale.PermanentError("broken")
        """
    return swale.folder / swale.write("pipeline.py", text)


def test_the_server_never_loads_a_file(swale, pipeline, monkeypatch):
    swale("publish", pipeline)
    swale("backfill", pipeline, "--start-date", "2026-01-01", "--end-date", "2026-01-01", code=1)
    mark = pipeline.with_name("imported")
    mark.unlink()
    monkeypatch.chdir(swale.folder)
    with Client(swale.store) as client, site_of(client) as site:
        for target in str(pipeline), "pipeline.py", "./pipeline.py:dag":
            order = {"graph": target, "start": "2026-01-01", "end": "2026-01-02"}
            for path in "/backfills", "/backfills/preview":
                site.act(path, order, 404)
        for tail in "", "/calendar", "/definition", "/backfill", "/runs/latest":
            site.page(f"/graphs/pipeline.py{tail}", 404)
            site.page(f"/graphs/g{tail}")
        site.page("/graphs/g/backfill?graph=pipeline.py")
        site.page("/assets?asset=pipeline.py", 404)
        assert site.api("/assets", search="pipeline.py")["total"] == 0
        name = site.api("/backfills")["items"][0]["id"]
        command = f"swale backfill --continue {name}"
        assert command in site.act(f"/backfills/{name}/resume", status=409)["error"]
        assert command in site.page(f"/backfills/{name}").text
    assert not mark.exists()
