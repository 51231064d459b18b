"""A program starts the same way, whatever its engine was started with."""

import os
import signal
import subprocess
import sys

import pytest

from support.attempts import value
from swale.operators import spawning


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE, signal.SIGUSR1])
def test_a_signal_that_the_engine_ignores_works_in_its_programs(bench, number):
    before = signal.signal(number, signal.SIG_IGN)
    try:
        command = f"trap 'echo 1; exit' {number}; kill -{number} $$; echo 0"
        assert value(bench.run(bench.shell(command))) == 1
    finally:
        signal.signal(number, before)


def test_streams_are_not_mixed_up_when_the_engines_own_are_closed(tmp_path):
    code = """
import os
from swale.operators.children import prepare_for_children
from swale.operators.spawning import spawn
os.closerange(0, 3)
prepare_for_children()
err, out, null = (os.open(name, os.O_RDWR | os.O_CREAT) for name in ("err", "out", os.devnull))
os.waitpid(spawn(["sh", "-c", "echo 1; echo 2 >&2"], cwd=".", env=os.environb, streams=(null, out, err)), 0)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert [(tmp_path / name).read_text() for name in ("out", "err")] == ["1\n", "2\n"]


@pytest.mark.parametrize("can_set_directory", [True, False])
def test_a_program_gets_its_directory_session_and_descriptors_with_any_c_library(
    tmp_path, monkeypatch, can_set_directory
):
    monkeypatch.setattr(spawning, "_CAN_SET_DIRECTORY", can_set_directory and spawning._CAN_SET_DIRECTORY)
    code = "import os, sys; os.write(int(sys.argv[1]), f'{os.getsid(0)} {os.getcwd()}'.encode()); sys.exit(3)"
    (tmp_path / "program").write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{code}" "$1"\n')
    (tmp_path / "program").chmod(0o700)
    reading, writing = os.pipe()
    with open(reading) as said, open(writing, "w"), open(os.devnull, "r+") as null:
        options = {"cwd": str(tmp_path), "env": os.environb, "streams": [null.fileno()] * 3}
        pid = spawning.spawn(["./program", str(writing)], inherited=[writing], **options)
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 3
        assert os.read(said.fileno(), 4096).decode() == f"{pid} {tmp_path.resolve()}"
        with pytest.raises(FileNotFoundError):
            spawning.spawn(["./missing"], **options)
