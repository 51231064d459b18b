import os
import pty
import re
import signal
import threading
from contextlib import contextmanager, suppress

import pytest

from support.command import SWALE, held, shell
from support.store_processes import eventually

HOSTILE = r"printf '\033]0;title\007\033[2J\302\233 [bold]x[/nope]\n  forged: succeeded\n' >&2; exit 1"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


class Terminal:
    """A pseudo-terminal, and all that has been written to it."""

    def __init__(self):
        self._master, self._slave = pty.openpty()
        self._data = bytearray()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def options(self, **env):
        env = {"TERM": "xterm", "COLUMNS": "120"} | env
        return {"stdout": self._slave, "stderr": self._slave, "env": env}

    @property
    def text(self):
        return self._data.decode(errors="replace")

    def _read(self):
        with suppress(OSError):
            while b"\0" not in self._data:
                self._data += os.read(self._master, 65536)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        os.write(self._slave, b"\0")
        self._reader.join()
        del self._data[-1]
        os.close(self._slave)
        os.close(self._master)


@contextmanager
def pipe():
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "wb") as writer:
        yield reader, writer


def test_what_a_node_wrote_cannot_steer_a_terminal_or_pass_for_a_line_of_ours(swale):
    file = swale.define(shell("a", HOSTILE))
    with Terminal() as terminal:
        plain = terminal.options(NO_COLOR="1")
        swale("run", file, "--partition", "none", code=1, **plain)
        for command in "status g none", "why g none", "assets", "queues default", "status g none --json":
            swale(*command.split(), **plain)
    assert not re.search("[\x1b\x07\x9b]", terminal.text)
    assert terminal.text.count(r"\x1b]0;title\x07\x1b[2J\x9b [bold]x[/nope]") == 5
    assert "\n  forged" not in terminal.text


def test_a_log_keeps_only_its_colours_on_a_terminal(swale):
    swale("run", swale.define(shell("a", r"printf '\033[31mred\033[2J' >&2")))
    with Terminal() as terminal:
        swale("logs", "g", **terminal.options())
    assert terminal.text == "\x1b[31mred\\x1b[2J\x1b[0m"


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"} | ASCII])
def test_a_run_shows_its_progress_on_a_terminal(swale, env):
    file = swale.define(shell("a"), shell("slow", f"{held()}; {HOSTILE}", consumes=["a"]))
    with Terminal() as terminal:
        running = swale.start("run", file, **terminal.options(**env))
        eventually(lambda: "1/2" in terminal.text and "  slow " in terminal.text)
        swale.touch("gate")
        running.finish(1)
    assert "[bold]x[/nope]" in terminal.text
    assert bool(re.search(r"\x1b\[[0-9;]*3[0-7]m", terminal.text)) == (not env)
    assert terminal.text.rfind("\x1b[?25h") > terminal.text.rfind("\x1b[?25l")


@pytest.mark.parametrize("live", [True, False])
def test_a_backfill_shows_its_rate_and_the_time_left_unless_told_not_to(swale, live):
    file = swale.define(shell("a", "sleep 0.05"), partition="daily")
    flags = "--start-date", "2020-01-01", "--end-date", "2023-12-31", "--max-parallel", 1
    with Terminal() as terminal:
        running = swale.start("backfill", file, *flags, *["--no-progress"] * (not live), **terminal.options())
        eventually(lambda: " left" in terminal.text if live else "g/20200115" in terminal.text)
        running.stop(signal.SIGINT, code=1)
    assert bool(re.search(r"/1,461.*/(s|min)  \w+ left", terminal.text)) == live


def test_a_closed_pipe_ends_a_reading_command_quietly_and_never_a_run(swale, local):
    with pipe() as (reader, writer):
        reader.close()
        assert swale("run", local, stdout=writer).err == ""
        assert swale("status", stdout=writer, code=141).err == ""
        assert swale("--help", stdout=writer, code=None).err == ""
    assert swale.json("status", "local", "none")["state"] == "complete"


def test_a_reader_that_stalls_does_not_hold_up_the_nodes(swale):
    idle = (shell(f"{'n' * 80}{i}", when=f"'{'x' * 150}' == ''") for i in range(500))
    file = swale.define(*idle, shell("a"), shell("b", "touch finished", consumes=["a"]))
    with pipe() as (reader, writer):
        running = swale.start("run", file, stdout=writer)
        writer.close()
        swale.appears("finished")
        assert running.process.poll() is None
        assert len(reader.read().splitlines()) == 504
    running.finish()


def test_closed_and_full_streams(swale, local):
    swale("run", local, program=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *SWALE])
    assert swale.json("status", "local", "none")["state"] == "complete"
    if os.path.exists("/dev/full"):
        with open("/dev/full", "wb") as full:
            assert swale("status", stdout=full, code=1).err.startswith("error: cannot write the output")


def test_a_locale_without_utf_8(swale):
    file = swale.define(shell("a", r"printf 'caf\303\251' >&2; exit 1"), params={"p": ""})
    assert "caf\\xe9" in swale("run", file, env=ASCII, code=1).out
    assert swale("status", "g", "none", "--json", env=ASCII).json["nodes"][0]["error"].endswith("café")
    for arguments in (
        ["status", b"\xff"],
        ["validate", "--json", b"\xff"],
        ["run", file, "--param", b"p=\xff"],
    ):
        assert swale(*arguments, code=1).err.startswith("error: ")


def test_an_interrupt_while_a_definition_loads_is_no_crash(swale):
    swale.write("slow.py", "import pathlib, time\npathlib.Path('loading').touch()\ntime.sleep(60)\n")
    loading = swale.start("run", "slow.py")
    swale.appears("loading")
    loading.stop(signal.SIGINT, code=130)
