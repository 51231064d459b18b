import sys

import pytest

from support.command import SWALE, shell
from swale import __version__


def test_help_the_version_and_no_arguments(swale):
    assert "Usage: swale" in swale(code=2).err
    assert swale("-V").out == f"swale {__version__}\n"
    assert swale("schedule", "create", "-h").out.startswith("Usage: swale schedule create ")
    assert "did you mean `status`?" in swale("stats", code=2).err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["status", "--store", "ftp://host/x"], "scheme `ftp` is not one of"),
        (["status", "--limit", "9" * 30], "not a whole number"),
        (["run", "g.toml", "--concurrency", "0"], "not a whole number from 1"),
        (["start", "g", "a", "é"], "is not a partition key"),
        (["daemon", "--retention", "soon"], "is not a duration"),
        (["daemon", "--port", "1"], "are for --ui"),
        (["logs", "g", "-f", "--json"], "cannot go with --follow"),
    ],
)
def test_a_bad_argument_exits_2_with_the_usage(swale, arguments, complaint):
    done = swale(*arguments, code=2)
    assert done.err.startswith("error: ")
    assert complaint in done.err
    assert f"Usage: swale {arguments[0]}" in done.err


def test_the_store_is_the_flags_then_the_variables_then_the_one_at_home(swale, local):
    swale("publish", local, "--store", f"file://{swale.folder}/flagged")
    swale("publish", local, env={"SWALE_STORE": None, "HOME": str(swale.folder)})
    assert {path.name for path in swale.folder.iterdir()} == {local, "flagged", ".swale"}
    swale("schedule", "list", "--store", "flagged")
    swale("schedule", "list", code=1)
    assert "home directory" in swale("status", env={"SWALE_STORE": None, "HOME": ""}, code=1).err


def test_the_shell_completes_commands_and_what_is_on_the_store(swale, local):
    def completions(line, store=swale.store):
        asked = {"_SWALE_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return swale(env=asked | {"SWALE_STORE": store}).out.split()

    assert completions("swale back") == ["plain,backfill", "plain,backfills"]
    assert completions("swale status l") == []
    swale("run", local)
    assert completions("swale status l") == ["plain,local"]
    assert completions(f"swale logs --store {swale.store} local ", "absent") == ["plain,latest", "plain,none"]
    assert completions("swale logs local none s") == ["plain,second"]
    assert completions("swale graph ./") == ["file,./"]


def test_a_command_imports_only_what_it_needs(swale):
    def imported(*arguments):
        traced = swale(*arguments, program=[sys.executable, "-X", "importtime", "-m", "swale"]).err
        return {line.rpartition("|")[2].strip() for line in traced.splitlines()}

    heavy = {"rich", "aiohttp", "apprise", "obstore", "psycopg", "pyarrow", "cronsim", "swale.daemon"}
    running, reading = imported("run", swale.define(shell("a"))), imported("status", "g", "none")
    assert {"apsw", "uvloop"} <= running
    assert not heavy & running
    assert not (heavy | {"uvloop", "tomli"}) & reading


def test_a_working_directory_that_was_removed_is_said_to_be(swale, local):
    program = ["sh", "-c", 'mkdir gone; cd gone; rmdir ../gone; exec "$@"', "sh", *SWALE]
    done = swale("run", swale.folder / local, program=program, code=1)
    assert done.err.startswith("error: the working directory no longer exists")
