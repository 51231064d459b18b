"""The Python tutorial, followed step by step."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "python-tutorial.md"


def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    env = os.environ | {"PATH": path, "SWALE_STORE": str(tmp_path / "store")}
    typed = []
    for kind, file, text in re.findall(r"(?ms)^```(\w+)(?: file=(\S+))?\n(.*?)^```", PAGE.read_text()):
        if kind == "python":
            with open(tmp_path / file, "a") as source:
                source.write(f"\n\n{text}")
            continue
        for command, *shown in map(str.splitlines, re.split(r"(?m)^\$ ", text)[1:]):
            done = subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, (command, done.stdout, done.stderr)
            assert all(line in done.stdout for line in shown), (command, done.stdout)
            typed.append(command)
    assert len(typed) == PAGE.read_text().count("\n$ ") > 0
