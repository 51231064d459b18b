"""Follows a page of the manual: saves its files, types its commands, and looks for what it shows."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support.store_processes import eventually

DOCS = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"(?ms)^```(\w+)(?: file=(\S+))?\n(.*?)^```")
_ID = re.compile(r"\b[0-9A-Z]{26}\b")


def follow(page, folder, *, repeated=()):
    """A command in `repeated` waits for a daemon, and is typed until it shows what the page does."""
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    env = os.environ | {
        "PATH": path,
        "SWALE_STORE": str(folder / "store"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    shell = {"shell": True, "cwd": folder, "env": env, "text": True}
    text, count, newest_id = (DOCS / page).read_text(encoding="utf-8"), 0, ""

    def typed(command):
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **shell)

    with ExitStack() as background:
        for kind, file, block in _BLOCK.findall(text):
            if file:
                with open(folder / file, "a", encoding="utf-8") as source:
                    source.write(f"{block}\n\n")
            for command, *shown in map(
                str.splitlines, re.split(r"(?m)^\$ ", block)[1:] if kind == "console" else ()
            ):
                count += 1
                if command.startswith("export "):
                    env.update([command.removeprefix("export ").split("=")])
                elif command.endswith("&"):
                    daemon = background.enter_context(subprocess.Popen(f"exec {command[:-1]}", **shell))
                    background.callback(daemon.terminate)
                elif command in repeated:
                    eventually(lambda c=command, s=shown: _pattern(s).search(typed(c).stdout), 120)
                else:
                    done = typed(_ID.sub(newest_id, command))
                    assert _pattern(shown).search(done.stdout), f"$ {command}\n{done.stdout}"
                    fails = any(re.search(r": failed$|\b[1-9]\d* failed", line) for line in shown)
                    assert done.returncode == fails, f"$ {command}\n{done.stdout}"
                    newest_id = started[0] if (started := _ID.match(done.stdout)) else newest_id
    assert count == text.count("\n$ ") > 0


def _pattern(lines):
    """The lines in their order, with anything between them. `…` and an id stand for any text."""
    wildcards = [".*".join(map(re.escape, re.split(" ?… ?", _ID.sub("…", line)))) for line in lines]
    return re.compile("(?s:.*?)".join(f"^{line}$" for line in wildcards), re.MULTILINE)
