"""The scanner against the shells themselves, on commands that nobody would write by hand.

A plain word pasted into a command shows where each shell takes the value to go. Any other text must
arrive in the same places, or be refused.
"""

import os
import random
import shutil
import subprocess

import pytest

from swale.definition.shell_quoting import render_shell
from swale.flow.references import Unresolved

PLAIN = "Q9Z"
AWKWARD = "q  * '\" $(exit) \\ ) } é z"

# `p` reports on descriptor 3 and prints nothing, so no substitution splits a value up again.
PRELUDE = 'exec 3>&1; p() { printf \'<%s>\' "$@" >&3; }; h() { while IFS= read -r l; do p "$l"; done; }\n'
WORDS = ["@", "@", "@", "a", "WW", "W W", "'W'", '"W"', '"W"', "$(C)", "$( C\n)", "${u:-W}", "${u#W}", "`C`"]
COMMANDS = [
    "p W", "p W", "p W W", "C; C", "C\nC", "( C )", "{ C\n}", "p W # W\nC", "case W in a) C;; *) C\nesac",
    "h <<E\nW\nE\nC", "h <<-F; p W\n\tW\n\tF\nC", "h <<'G'\n'a\nG\nC", "x=W; p \"$x\"",
]  # fmt: skip
NOISE = [*"'\"()}{# \n`;", "\\\n", "\\'", '\\"', "\\\\", "$'", "$((1))", " case ", " esac ", "\nE\n"]


def random_command(rng):
    text = "C"
    for _ in range(4):
        text = "".join(
            rng.choice(WORDS) if char == "W" else rng.choice(COMMANDS) if char == "C" else char
            for char in text
        )
    text = text.replace("C", "p W").replace("W", "@")
    for _ in range(rng.randrange(3)):
        position = rng.randrange(len(text) + 1)
        text = text[:position] + rng.choice(NOISE) + text[position:]
    return text


def outputs(shell, scripts, cwd):
    """What each script reports, followed by any complaint of the shell's."""
    variables = {f"script{n}": script for n, script in enumerate(scripts)}
    driver = "".join(f"(eval \"${name}\") 2>&1; printf '\\0'\n" for name in variables)
    done = subprocess.run(
        [shutil.which(shell), "-c", PRELUDE + driver],
        env={"PATH": str(cwd), "SWALE_VALUE_1": AWKWARD, **variables},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    return os.fsdecode(done.stdout).split("\0")[:-1]


def comparisons(shell, seed, cwd):
    """Each valid command that takes any text, with what it should report and what it did."""
    rng = random.Random(seed)
    rendered = {}
    for _ in range(500):
        command = random_command(rng)
        # These mean something else with a word pasted in, or differ from one process to the next.
        if any(form in command for form in ("$@", "\\@", "{@", "{{", "$$")):
            continue
        try:
            rendered[command], _ = render_shell(command.replace("@", "{{ item }}"), {"item": AWKWARD})
        except Unresolved:
            continue
    expected = outputs(shell, [command.replace("@", PLAIN) for command in rendered], cwd)
    actual = outputs(shell, rendered.values(), cwd)
    return [
        (command, wanted.replace(PLAIN, AWKWARD), got)
        for command, wanted, got in zip(rendered, expected, actual, strict=True)
        if shell not in wanted and (shell == "bash" or "$'" not in command)
    ]


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_any_text_goes_where_a_plain_word_would(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / "file").touch()
    compared = comparisons(shell, 0, tmp_path)
    assert len(compared) > 100
    assert [case for case in compared if case[1] != case[2]] == []
