"""Warm workers: how they start, are reused, are replaced and end, and where their output goes."""

import os
import signal
import subprocess
import sys
import threading
import venv

import pytest

from support.attempts import PATIENCE, alive, pid_in, until, value
from support.projects import Project, Workers
from swale.operators.job import Failed, Stopped
from swale.operators.python import pool
from swale.operators.python.operator import PythonOperator
from swale.operators.registry import OperatorSet

PID = """
@dag.task
def pid():
    return os.getpid()
"""


def define(project, body, keys=""):
    """A graph with the node `pid`, and a node `f` that has this body and can use `ctx`."""
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    return project.define(f"@dag.task({keys})\ndef f(ctx):\n{lines}{PID}")


def test_one_worker_serves_attempt_after_attempt_in_the_working_directory(project, workers):
    graph = define(project, "here = os.getcwd(); os.chdir('/'); return [os.getpid(), here]")
    first, second = (value(workers.run(workers.of(graph, "f"))) for _ in range(2))
    assert first == second == [first[0], str(workers.workdir)]
    assert first[0] != os.getpid()


def test_attempts_at_the_same_time_have_a_worker_each(project, workers):
    graph = define(
        project,
        "open(f'{os.getpid()}.here', 'w').close(); while len(os.listdir()) < 3: time.sleep(0.005); "
        "return os.getpid()",
    )
    outcomes = [workers.start(workers.of(graph, "f")) for _ in range(3)]
    assert len({value(outcome.result(PATIENCE)) for outcome in outcomes}) == 3


def test_an_idle_worker_ends_and_the_next_attempt_gets_another(project, tmp_path):
    graph = project.define(PID)
    with Workers(tmp_path, OperatorSet().add("python", PythonOperator(idle=0.05))) as workers:
        first = value(workers.run(workers.of(graph, "pid")))
        until(lambda: not alive(first))
        assert value(workers.run(workers.of(graph, "pid"))) != first


def test_idle_workers_of_other_projects_make_way(tmp_path, workers, monkeypatch):
    monkeypatch.setattr(pool, "MOST_IDLE", 2)
    graphs = [Project(tmp_path / name).define(PID) for name in "abc"]
    oldest, *others = [value(workers.run(workers.of(graph, "pid"))) for graph in graphs]
    until(lambda: not alive(oldest))
    assert all(map(alive, others))


def test_workers_end_with_their_executor_and_flush_what_the_module_left_open(project, workers):
    graph = project.define(
        PID + "\n@dag.task\ndef note():\n    sys.kept = open('kept', 'w')\n    sys.kept.write('x')"
    )
    workers.run(workers.of(graph, "note"))
    pid = value(workers.run(workers.of(graph, "pid")))
    workers.close()
    assert not alive(pid)
    assert (workers.workdir / "kept").read_text() == "x"


def test_a_busy_worker_ends_when_its_engine_is_killed(project, tmp_path):
    define(project, "print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(600)")
    script = (
        "import sys; from support.projects import Project, Workers\n"
        "workers = Workers(sys.argv[1]); workers.run(workers.of(Project(sys.argv[2]).load(), 'f'))"
    )
    env = os.environ | {"PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path, project.folder], env=env) as engine:
        try:
            worker = pid_in(tmp_path / "work" / "pid")
        finally:
            engine.kill()
    until(lambda: not alive(worker))


def test_a_worker_that_died_while_idle_costs_no_attempt(project, workers):
    graph = project.define(PID)
    first = value(workers.run(workers.of(graph, "pid")))
    job, outcomes = workers.of(graph, "pid"), []

    def kill_and_start_before_the_loop_can_notice():
        os.kill(first, signal.SIGKILL)
        until(lambda: not alive(first))
        workers.executor.start(job, lambda _, outcome: outcomes.append(outcome))

    workers.call(kill_and_start_before_the_loop_can_notice)
    assert value(until(lambda: outcomes)[0]) != first


@pytest.mark.parametrize("edited", ["pipeline.py", "steps.py"])
def test_an_edit_of_the_same_size_within_the_same_second_replaces_the_worker(
    project, workers, edited, monkeypatch
):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    project.write("steps.py", "WORD = 'old'")
    graph = define(project, "import steps; return [steps.WORD, 'old']")
    assert value(workers.run(workers.of(graph, "f"))) == ["old", "old"]
    before = (project.folder / edited).stat()
    project.edit(edited, "old", "new")
    os.utime(project.folder / edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    until(lambda: "new" in value(workers.run(workers.of(graph, "f"))))


def test_projects_with_modules_of_one_name_do_not_mix(tmp_path, workers):
    graphs = {}
    for name in ("one", "two"):
        project = Project(tmp_path / name)
        project.write("steps.py", f"NAME = {name!r}")
        graphs[name] = project.define("import steps\ndag.add_node('f', lambda: steps.NAME)")
    for name in ("one", "two", "one"):
        assert value(workers.run(workers.of(graphs[name], "f"))) == name


def test_a_module_in_the_working_directory_does_not_shadow_the_workers_own(project, workers):
    (workers.workdir / "logging.py").write_text("raise SystemExit('shadowed')")
    assert value(workers.run(workers.of(project.define(PID), "pid"))) > 0


def test_an_interpreter_without_swale_is_named_with_what_to_do(project, workers, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    python = str(tmp_path / "bare" / "bin" / "python")
    outcome = workers.run(workers.of(project.define(PID), "pid", python=python))
    assert not outcome.transient
    assert f"{python} cannot run swale's worker (No module named 'swale'): install swale" in outcome.error


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("import ctypes; ctypes.string_at(0)", "crashed (SIGSEGV), most likely in a C extension"),
        ("os.abort()", "crashed (SIGABRT)"),
        ("os._exit(0)", "exited with 0, as on `os._exit`: return to succeed"),
        ("os._exit(3)", "exited with 3"),
        ("os.kill(os.getpid(), 9)", "killed (SIGKILL), most likely for lack of memory: hold less"),
        ("sys.exit(0)", "called sys.exit(0): return to succeed"),
    ],
)
def test_a_death_fails_that_attempt_alone_and_keeps_its_last_words(project, workers, body, said):
    graph = define(
        project, f"import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); print('bye'); {body}"
    )
    job = workers.of(graph, "f")
    outcome = workers.run(job)
    assert outcome.transient and said in outcome.error
    assert workers.text(job).startswith("bye\n")
    assert ("pipeline.py" in workers.text(job)) == ("crashed" in said or "sys.exit" in said)
    assert value(workers.run(workers.of(graph, "pid"))) > 0


def test_a_loop_past_its_timeout_is_unwound_and_the_log_shows_where_it_was(project, workers):
    graph = project.define(
        """
def spin():
    while True: pass

@dag.task(timeout="500ms")
def f():
    try:
        spin()
    finally:
        print("cleaned up")
"""
        + PID
    )
    first = value(workers.run(workers.of(graph, "pid")))
    job = workers.of(graph, "f")
    outcome = workers.run(job)
    assert outcome.transient and "raise the node's `timeout`" in outcome.error
    assert outcome.error.endswith("the function did not return within 0.5s")
    assert "cleaned up" in workers.text(job) and "spin()" in workers.text(job)
    assert not alive(first)
    assert value(workers.run(workers.of(graph, "pid"))) != first


@pytest.mark.parametrize(
    ("kind", "wait"), [("def", "token.wait()"), ("async def", "await token.wait_async()")]
)
def test_a_stop_sets_the_token_and_lets_a_function_that_watches_it_finish(project, workers, kind, wait):
    graph = project.define(
        f"@dag.task\n{kind} f(ctx):\n    token = ctx.cancel\n    print('waiting')\n    print('told', {wait})"
    )
    job = workers.of(graph, "f")
    outcome = workers.start(job)
    until(lambda: "waiting" in workers.text(job))
    workers.stop(job)
    assert isinstance(outcome.result(PATIENCE), Stopped)
    assert workers.text(job) == "waiting\ntold True\n"


def test_a_stop_cancels_an_async_function_and_ends_its_children(project, workers):
    graph = project.define("""
        import asyncio, subprocess

        @dag.task
        async def f():
            print(subprocess.Popen(["sleep", "600"]).pid, file=open("child", "w"), flush=True)
            try:
                print("waiting")
                await asyncio.sleep(600)
            finally:
                print("unwound")
    """)
    job = workers.of(graph, "f")
    outcome = workers.start(job)
    until(lambda: "waiting" in workers.text(job))
    workers.stop(job)
    assert isinstance(outcome.result(PATIENCE), Stopped)
    assert "unwound" in workers.text(job)
    assert not alive(pid_in(workers.workdir / "child"))


def test_stopping_an_attempt_that_stores_its_table_spares_the_worker_that_made_it(
    project, workers, monkeypatch
):
    graph = define(project, "import polars; return polars.DataFrame({'n': [1]})")
    storing, stopped = threading.Event(), threading.Event()
    monkeypatch.setattr(workers.store.blobs, "upload", lambda *_: storing.set() or stopped.wait(PATIENCE))
    job = workers.of(graph, "f")
    outcome = workers.start(job)
    assert storing.wait(PATIENCE)
    pid = value(workers.run(workers.of(graph, "pid")))
    workers.stop(job)
    assert isinstance(outcome.result(PATIENCE), Stopped)
    stopped.set()
    assert value(workers.run(workers.of(graph, "pid"))) == pid


def test_the_signal_that_stops_the_engine_spends_no_retry_when_it_reaches_the_worker_first(project, workers):
    graph = define(project, "print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(600)")
    outcome = workers.start(workers.of(graph, "f"))
    pid = pid_in(workers.workdir / "pid")
    os.kill(pid, signal.SIGTERM)
    until(lambda: not alive(pid))
    workers.call(workers.executor.wind_down)
    assert isinstance(outcome.result(PATIENCE), Stopped)


def test_every_kind_of_output_lands_in_the_log_of_its_own_attempt(project, workers):
    graph = project.define("""
        import ctypes, logging, subprocess

        @dag.task
        def f(ctx):
            n = ctx.attempt
            print("print", n, "é", end=" ")
            print("stderr", n, file=sys.stderr)
            logging.getLogger("steps").info("logging %d", n)
            logging.getLogger("steps").debug("unasked")
            subprocess.run(["echo", f"child {n}"])
            ctypes.CDLL(None).printf(b"C %d", n)
            return os.getpid()
    """)
    jobs = [workers.of(graph, "f", attempt=n) for n in (1, 2)]
    pids = {value(workers.run(job)) for job in jobs}
    for n, job in enumerate(jobs, 1):
        assert workers.text(job) == f"print {n} é stderr {n}\nINFO steps: logging {n}\nchild {n}\nC {n}"
    assert len(pids) == 1 or sys.platform != "linux"


def test_the_users_own_logging_setup_takes_effect(project, workers):
    setup = "import logging; logging.basicConfig(level='DEBUG', format='<%(message)s>')"
    job = workers.of(define(project, f"{setup}; logging.debug('mine')"), "f")
    workers.run(job)
    assert workers.text(job) == "<mine>\n"


def test_a_flood_of_output_and_values_of_megabytes_pass(project, workers):
    graph = project.define("""
        dag.add_node("big", lambda: None)

        @dag.task
        def f(big):
            sys.stdout.buffer.write(b"\\xb2" * 3_000_000)
            return big[::-1]
    """)
    job = workers.of(graph, "f", inputs={"big": "a" + "b" * 5_000_000})
    assert value(workers.run(job)) == "b" * 5_000_000 + "a"
    assert len(workers.log(job)) == 3_000_000


def test_secrets_are_masked_in_the_log_and_in_the_error(project, workers, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "s3cret-value-1234")
    graph = define(project, "secret = os.environ['API_TOKEN']; print(secret); raise ValueError(secret)")
    job = workers.of(graph, "f")
    outcome = workers.run(job)
    assert "ValueError" in outcome.error and "ValueError" in workers.text(job)
    assert "s3cret" not in outcome.error + workers.text(job)


def test_a_process_left_behind_is_ended_and_never_writes_into_the_next_log(project, workers):
    graph = define(project, "os.system('(while :\\ndo echo noise\\nsleep 0.01\\ndone) & echo $! > left')")
    assert value(workers.run(workers.of(graph, "f"))) is None
    assert not alive(pid_in(workers.workdir / "left"))
    job = workers.of(graph, "pid")
    workers.run(job)
    assert workers.text(job) == ""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_works_with_the_functions_of_the_definition(project, workers, method):
    graph = project.define(f"""
        import multiprocessing

        def square(n):
            print("squaring", n, flush=True)
            return n * n

        @dag.task
        def f():
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                return pool.map(square, [3])
    """)
    job = workers.of(graph, "f")
    assert value(workers.run(job)) == [9]
    assert workers.text(job) == "squaring 3\n"


def test_a_fork_that_is_terminated_at_once_ends(project, workers):
    graph = project.define("""
        import signal, time

        def end_of_a_fork():
            if not (child := os.fork()):
                time.sleep(2)
                os._exit(0)
            os.kill(child, signal.SIGTERM)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        @dag.task
        def f():
            return all(end_of_a_fork() == -signal.SIGTERM for _ in range(20))
    """)
    assert value(workers.run(workers.of(graph, "f"))) is True


def test_a_fork_that_returns_from_the_function_does_not_answer_for_it(project, workers):
    graph = define(project, "if not os.fork(): return 'child'; os.wait(); return 'parent'")
    assert [value(workers.run(workers.of(graph, "f"))) for _ in range(2)] == ["parent", "parent"]


def test_async_functions_share_a_loop_and_leave_no_task_behind(project, workers):
    graph = project.define("""
        import asyncio

        @dag.task
        async def f():
            others = len(asyncio.all_tasks()) - 1
            sys.kept = asyncio.create_task(asyncio.sleep(600))
            return [id(asyncio.get_running_loop()), others]
    """)
    first, second = (value(workers.run(workers.of(graph, "f"))) for _ in range(2))
    assert first == second and second[1] == 0


@pytest.mark.parametrize(("broken", "error"), [("1 / 0", "ZeroDivisionError"), ("1 / /", "SyntaxError")])
def test_a_definition_that_stopped_importing_fails_at_its_line_until_it_is_mended(
    project, workers, broken, error
):
    graph = project.define("LIMIT = 1 / 1\n" + PID)
    project.edit("pipeline.py", "1 / 1", broken)
    outcome = workers.run(workers.of(graph, "pid"))
    assert isinstance(outcome, Failed) and error in outcome.error and "line 5" in outcome.error
    project.edit("pipeline.py", broken, "1 / 1")
    assert value(workers.run(workers.of(graph, "pid"))) > 0


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("def f(", "def renamed(", "has no function for node `f`"),
        ("f(a)", "f(a, b)", "`f` takes `b`, which is not one of its upstreams"),
        ("f(a)", "f(a, b=0)", "`f` takes `b`, which is not one of its upstreams"),
        ("f(a)", "f(a, c)", "`f` takes `c`, which is not one of its upstreams"),
        ('Dag("g")', 'Dag("h")', "has no `Dag` named `g`"),
    ],
)
def test_a_function_that_no_longer_fits_the_run_names_the_commands_that_mend_it(
    project, workers, old, new, said
):
    graph = project.define(
        "dag.add_node('a', lambda: 1).add_node('b', lambda: 2)\n@dag.task\ndef f(a): return a"
    )
    project.edit("pipeline.py", old, new)
    outcome = workers.run(workers.of(graph, "f", inputs={"a": 1}))
    assert outcome.final and said in outcome.error
    assert f"`swale run {project.file}:g --partition 20260915 --rerun failed`" in outcome.error
    assert f"`swale publish {project.file}:g` and `swale rerun g 20260915 --current`" in outcome.error


def test_a_node_that_was_just_added_is_found_by_a_worker_that_has_the_older_file(project, workers):
    workers.run(workers.of(project.define(PID), "pid"))
    graph = project.define(PID + "dag.add_node('new', lambda: 'found')")
    assert value(workers.run(workers.of(graph, "new"))) == "found"


def test_a_definition_that_is_gone_says_that_code_is_not_stored(project, workers):
    graph = project.define(PID)
    project.file.unlink()
    assert "code is not stored" in workers.run(workers.of(graph, "pid")).error
