"""Types the commands of docs/backfills.md, and looks for each line of output that the page shows."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack

from support.flights import ROOT, Flights, eventually

ID = re.compile(r"\b[0-9A-Z]{26}\b")


def transcript():
    page = (ROOT / "docs/backfills.md").read_text(encoding="utf-8")
    blocks = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    return [entry.splitlines() for entry in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]


def pattern(lines):
    """The lines in their order, with anything between them."""
    wildcards = [".*".join(map(re.escape, re.split(" ?… ?", ID.sub("…", line)))) for line in lines]
    return re.compile("(?s:.*?)".join(f"^{line}$" for line in wildcards), re.MULTILINE)


def test_the_page_shows_what_its_commands_print(tmp_path):
    env = {**os.environ, "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    shell = {"shell": True, "cwd": Flights(tmp_path).home, "env": env, "text": True}
    entries, newest_id = transcript(), ""
    assert len(entries) > 15

    def typed(command):
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **shell)

    with ExitStack() as background:
        for command, *shown in entries:
            if command.startswith("export "):
                env.update([command.removeprefix("export ").split("=")])
            elif command.endswith("&"):
                daemon = background.enter_context(subprocess.Popen(f"exec {command[:-1]}", **shell))
                background.callback(daemon.terminate)
            elif command == "swale status flights_monthly":
                eventually(lambda c=command, s=shown: pattern(s).search(typed(c).stdout), every=0.5)
            else:
                done = typed(ID.sub(newest_id, command))
                assert pattern(shown).search(done.stdout), f"$ {command}\n{done.stdout}"
                assert done.returncode == any("1 failed" in line for line in shown), done.stdout
                if started := ID.match(done.stdout):
                    newest_id = started[0]
