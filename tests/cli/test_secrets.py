"""Secrets that were typed as params, in what commands print."""

from support.command import shell

DEFAULTS = {"dsn": "", "api_token": "", "region": ""}
GIVEN = "--param", "dsn=pg://me:hunter2@db/x", "--param", "api_token=abcdefgh1", "--param", "region=nörd"
SHOWN = {"dsn": "pg://me:***@db/x", "api_token": "***", "region": "nörd"}


def test_the_params_of_a_run_are_masked_in_every_document(swale):
    file = swale.define(shell("a", "echo {{ params.dsn }} > dsn"), params=DEFAULTS)
    assert swale.json("run", file, *GIVEN)["params"] == SHOWN
    assert swale.read("dsn") == "pg://me:hunter2@db/x\n"
    assert swale.json("status")["graphs"][0]["latest"]["params"] == SHOWN
    of_graph = swale.json("status", "g")
    assert of_graph["latest"]["params"] == of_graph["runs"][0]["params"] == SHOWN
    assert swale.json("status", "g", "none")["params"] == SHOWN


def test_the_params_of_a_schedule_are_masked(swale):
    swale("publish", swale.define(shell("a"), params=DEFAULTS))
    created = swale.json("schedule", "create", "g", "@daily", *GIVEN)
    assert created["params"] == swale.json("schedule", "list")["schedules"][0]["params"] == SHOWN
    assert '{"dsn":"pg://me:***@db/x","api_token":"***",' in swale("schedule", "show", created["id"]).out


def test_an_output_that_has_params_of_its_own_is_data(swale):
    swale("run", swale.define(shell("a", """echo '{"params": {"token": "abcdefgh1"} }'""")))
    assert swale("output", "g", "none", "a").json == {"params": {"token": "abcdefgh1"}}
