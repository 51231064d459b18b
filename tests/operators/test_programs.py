"""The `shell` and `subprocess` operators: what a program is given, and what is made of its end."""

import json
import os
import sys
from concurrent.futures import Future
from datetime import datetime

import pytest
from msgspec.structs import replace

from support.attempts import PATIENCE, until, value
from swale.limits import MIB
from swale.operators.job import Failed, Stopped, Succeeded
from swale.periods.interval import Interval

DAY = Interval(
    datetime.fromisoformat("2026-09-15T00:00-04:00"), datetime.fromisoformat("2026-09-16T00:00-04:00")
)


def python(bench, code, **fields):
    return bench.job("subprocess", {"argv": [sys.executable, "-I", "-S", "-c", code]}, **fields)


@pytest.fixture(autouse=True)
def _no_inherited_variables(_own_default_store, monkeypatch):
    for name in [name for name in os.environ if name.startswith("SWALE_")]:
        monkeypatch.delenv(name)


def variables(bench, job):
    lines = value(bench.run(job)).splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_a_subprocess_reads_its_identity_params_and_inputs_on_stdin(bench):
    params = {"argv": ["sh", "-c", "cat", "{{ partition }}"]}
    job = bench.job("subprocess", params, inputs={"up": {"rows": 3}}, run={"interval": DAY}, item=b'"eu"')
    assert list(value(bench.run(job)).items()) == [
        ("run_id", "g-20260915-n-r0"),
        ("graph", "g"),
        ("partition", "20260915"),
        ("node", "n"),
        ("attempt", 1),
        ("params", {"argv": ["sh", "-c", "cat", "20260915"]}),
        ("inputs", {"up": {"rows": 3}}),
        ("interval", {"start": "2026-09-15T00:00:00-04:00", "end": "2026-09-16T00:00:00-04:00"}),
        ("item", "eu"),
        ("idempotency_key", "key-1"),
    ]


def test_a_variable_that_is_not_utf8_reaches_a_subprocess_exactly(bench, monkeypatch):
    monkeypatch.setenv("ODD", "a\udcffb")
    script = 'test "$0$COPY" = "$(printf "a\\377ba\\377b")" && cat'
    params = {"argv": ["sh", "-c", script, "{{ env.ODD }}"], "env": {"COPY": "{{ env.ODD }}"}}
    shown = value(bench.run(bench.job("subprocess", params)))["params"]
    assert shown["argv"][-1] == shown["env"]["COPY"] == "a\ufffdb"


def test_a_shell_has_its_identity_and_inputs_in_variables(bench):
    job = bench.shell(
        "env | grep -E '^(SWALE_|EXTRA)'",
        {"env": {"EXTRA": "x-{{ upstream.up.rows }}", "SWALE_NODE": "overridden"}},
        run_id="g-20260915-n-r1",
        inputs={"up": {"rows": 3}, "skipped": None},
        item=b'{"a":1}',
    )
    assert variables(bench, job) == {
        "SWALE_RUN_ID": "g-20260915-n-r1",
        "SWALE_GRAPH": "g",
        "SWALE_PARTITION": "20260915",
        "SWALE_NODE": "overridden",
        "SWALE_ATTEMPT": "1",
        "SWALE_IDEMPOTENCY_KEY": "key-1",
        "SWALE_INPUTS": '{"up":{"rows":3},"skipped":null}',
        "SWALE_ITEM": '{"a":1}',
        "EXTRA": "x-3",
    }


def test_the_variables_of_an_outer_swale_do_not_reach_a_program(bench, monkeypatch):
    for name in ("SWALE_ITEM", "SWALE_INPUTS_FILE", "SWALE_NODE", "SWALE_STORE"):
        monkeypatch.setenv(name, "outer")
    job = bench.job("subprocess", {"argv": ["sh", "-c", "env | grep ^SWALE_"], "env": {"SWALE_X": "1"}})
    assert variables(bench, job) == {"SWALE_STORE": "outer", "SWALE_IDEMPOTENCY_KEY": "key-1", "SWALE_X": "1"}


def test_a_program_runs_in_its_place_with_the_interpreter_first_on_path(bench, tmp_path):
    (tools := tmp_path / "venv" / "bin").mkdir(parents=True)
    (tools / "python").symlink_to(sys.executable)
    (tools / "ls").write_text("#!/bin/sh\npwd -P\n")
    (tools / "ls").chmod(0o755)
    run = {"place": replace(bench.place, python=str(tools / "python"))}
    assert value(bench.run(bench.job("subprocess", {"argv": ["ls"]}, run=run))) == str(
        bench.workdir.resolve()
    )
    assert value(bench.run(bench.job("subprocess", {"argv": ["printenv", "PWD"]}))) == str(bench.workdir)


def test_a_place_that_this_host_lacks_gives_way_to_its_own(bench):
    job = bench.shell("pwd -P", run={"place": replace(bench.place, workdir="/no/such/directory")})
    assert value(bench.run(job)) == os.getcwd()


def test_a_shell_starts_although_its_env_replaces_path(bench):
    assert value(bench.run(bench.shell('echo "$PATH"', {"env": {"PATH": "/nowhere"}}))) == "/nowhere"


def test_a_directory_that_was_missing_for_a_while_is_used_once_it_is_back(bench, tmp_path):
    project = tmp_path / "deployed"
    run = {"place": replace(bench.place, workdir=str(project))}
    assert value(bench.run(bench.shell("pwd", run=run))) == os.getcwd()
    project.mkdir()
    assert value(bench.run(bench.shell("pwd", run=run))) == str(project)


def test_a_shell_that_reads_stdin_does_not_hang(bench):
    assert bench.run(bench.shell("cat")) == Succeeded()


def test_a_value_reaches_a_command_as_text(bench):
    text = 'it\'s `touch a` $(touch b) "é"\n; touch c'
    job = bench.shell("printf %s '{{ upstream.up }}'", inputs={"up": text})
    assert value(bench.run(job)) == text
    assert not list(bench.workdir.iterdir())


def test_strict_stops_at_a_failure_inside_a_pipeline(bench):
    command = "false | cat; echo 1"
    assert value(bench.run(bench.shell(command))) == 1
    assert bench.run(bench.shell(command, {"strict": True})) == Failed("`bash` exited with 1: ")


@pytest.mark.parametrize(
    ("printed", "output"),
    [
        (b"", None),
        (b" \n\t\n", None),
        (b' {"a": [1, 2.5]}\n', {"a": [1, 2.5]}),
        (b"3\n", 3),
        (b'"3"', "3"),
        (b"not-json\n", "not-json"),
        (b"NaN", "NaN"),
        (b"2026-09-15\r\n", "2026-09-15"),
        (b"[INFO] one\n[INFO] two\n", "[INFO] one\n[INFO] two"),
        (b'{"level": "info"}\n{"level": "warn"}\n', '{"level": "info"}\n{"level": "warn"}'),
        (b"x\xb2\0", "x\ufffd\0"),
        pytest.param(b"x" * 65535, "x" * 65535, id="longest-text"),
        pytest.param(json.dumps("x" * 300_000).encode(), "x" * 300_000, id="long-json"),
    ],
)
def test_stdout_is_a_json_value_or_else_text_and_is_logged(bench, printed, output):
    (bench.workdir / "out").write_bytes(printed)
    job = bench.shell("cat out")
    assert value(bench.run(job)) == output
    assert bench.log(job) == printed


@pytest.mark.parametrize("printed", [b"{'a': 1}", b'{"a": ', b'{"a": NaN}', b'{"a": "\xe9"}'])
def test_an_object_that_does_not_parse_fails(bench, printed):
    (bench.workdir / "out").write_bytes(printed)
    outcome = bench.run(bench.shell("cat out"))
    assert outcome.error.startswith("stdout of `sh` is not JSON: ")
    assert not outcome.transient


@pytest.mark.parametrize(
    "printed",
    ["'x' * 65536", "'[INFO] x\\n' * 2_000_000", """'{"a": 1}\\n' * 2_000_000""", "'1' + ' ' * 70000 + '2'"],
)
def test_text_too_long_to_keep_succeeds_and_says_so(bench, printed):
    assert bench.run(python(bench, f"print({printed})")) == Succeeded(overlong=True)


@pytest.mark.parametrize("printed", ["""'"' + 'x' * 2**24 + '"'""", "'[1,' + '1.5,' * 2**22 + '1]'"])
def test_json_over_the_limit_fails_and_names_it(bench, printed):
    outcome = bench.run(python(bench, f"print({printed})"))
    assert "over the limit of 16 MiB" in outcome.error
    assert not outcome.transient


@pytest.mark.parametrize(("depth", "fits"), [(100, True), (101, False), (100_000, False)])
def test_nesting_is_limited(bench, depth, fits):
    outcome = bench.run(python(bench, f"print('[' * {depth} + ']' * {depth})"))
    assert isinstance(outcome, Succeeded) if fits else "limit of 100 levels" in outcome.error


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("echo no >&2; exit 4", Failed("`sh` exited with 4: no")),
        ("echo 1; exit 4", Failed("`sh` exited with 4: ")),
        ("echo busy >&2; exit 75", Failed("`sh` exited with 75: busy", transient=True)),
        ("printf ouch: >&2; kill -9 $$", Failed("`sh` was terminated by a signal (SIGKILL): ouch:")),
        ("printf '%0600d' 7 >&2; exit 1", Failed("`sh` exited with 1: " + "0" * 511 + "7")),
    ],
)
def test_a_failure_quotes_the_end_of_stderr(bench, command, outcome):
    assert bench.run(bench.shell(command)) == outcome


@pytest.mark.parametrize(
    ("argv", "reason"),
    [
        (["no-such-program"], "No such file or directory"),
        (["/dev/null"], "Permission denied"),
        (["echo", "a\0b"], "NUL"),
        (["echo", "x" * 8 * MIB], "from its inputs"),
    ],
)
def test_a_program_that_cannot_start_fails_for_good(bench, argv, reason):
    outcome = bench.run(bench.job("subprocess", {"argv": argv}))
    assert outcome.error.startswith(f"cannot start `{argv[0]}`: ")
    assert reason in outcome.error
    assert not outcome.transient


@pytest.mark.parametrize(
    ("script", "advice"),
    [(b"echo\n", "needs a first line"), (b"#!/bin/sh\r\necho\r\n", "must not end in CRLF")],
)
def test_a_script_that_the_system_cannot_run_says_how_to_mend_it(bench, script, advice):
    (bench.workdir / "script").write_bytes(script)
    (bench.workdir / "script").chmod(0o755)
    assert advice in bench.run(bench.job("subprocess", {"argv": ["./script"]})).error


@pytest.mark.parametrize("program", ["sleep", "no-such-program"])
def test_a_program_can_be_stopped_before_it_has_started(bench, program):
    job, outcome = bench.job("subprocess", {"argv": [program, "600"]}), Future()

    def start_and_stop():
        bench.executor.start(job, lambda _, result: outcome.set_result(result))
        bench.executor.stop(job)

    bench.call(start_and_stop)
    assert isinstance(outcome.result(PATIENCE), Stopped)
    assert not bench.executor.orphans("e1")


def test_a_reference_without_a_value_fails_beyond_retrying(bench):
    outcome = bench.run(bench.shell("touch ran; echo {{ env.NOT_SET_ANYWHERE }}"))
    assert outcome == Failed("environment variable `NOT_SET_ANYWHERE` is not set", final=True)
    assert not (bench.workdir / "ran").exists()


def test_large_streams_in_every_direction_do_not_deadlock(bench):
    code = (
        "import json, sys\n"
        "sys.stderr.write('e' * 2**20); sys.stdout.write(' ' * 2**20); sys.stdout.flush()\n"
        "print(len(json.load(sys.stdin)['inputs']['up']))"
    )
    job = python(bench, code, inputs={"up": "x" * 4 * MIB})
    assert value(bench.run(job)) == 4 * MIB
    assert bench.log(job).count(b"e") == MIB


def test_a_program_need_not_read_its_stdin(bench):
    assert bench.run(bench.job("subprocess", {"argv": ["true"]}, inputs={"up": "x" * MIB})) == Succeeded()


@pytest.mark.parametrize("size", [131_000, 131_031, 131_032, 131_072, 2 * MIB])
def test_inputs_of_any_size_reach_a_shell(bench, size):
    command = 'if [ -n "$SWALE_INPUTS" ]; then printf %s "$SWALE_INPUTS"; else cat "$SWALE_INPUTS_FILE"; fi'
    inputs = {"up": "x" * size}
    assert value(bench.run(bench.shell(command, inputs=inputs))) == inputs


def test_a_large_item_comes_in_a_private_file_that_is_removed(bench):
    item = json.dumps("x" * MIB).encode()
    job = bench.shell('wc -c < "$SWALE_ITEM_FILE"; ls -l "$SWALE_ITEM_FILE"', item=item)
    size, mode, *_, path = value(bench.run(job)).split()
    assert (int(size), mode[:10]) == (len(item), "-rw-------")
    assert not os.path.exists(path)


def test_the_log_is_live(bench):
    job = bench.shell("printf 'no newline' >&2; until [ -e go ]; do sleep 0.01; done")
    outcome = bench.start(job)
    until(lambda: bench.log(job) == b"no newline")
    (bench.workdir / "go").touch()
    assert outcome.result() == Succeeded()


@pytest.mark.parametrize(
    ("output", "version"),
    [
        ({"data_version": "v7"}, "v7"),
        ({"data_version": {"b": 1, "a": 2}}, '{"a":2,"b":1}'),
        ({"data_version": None}, None),
        ({"inner": {"data_version": 1}}, None),
        (["data_version"], None),
    ],
)
def test_the_data_version_of_an_output_is_reported_as_text(bench, output, version):
    (bench.workdir / "out").write_text(json.dumps(output))
    assert bench.run(bench.shell("cat out")).version == version
