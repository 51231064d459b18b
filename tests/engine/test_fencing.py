"""Real engine processes are killed, frozen and starved, and their children are watched."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support.attempts import Bench, alive, pid_in, until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

PRELUDE = """
import os, resource, signal, sys, time
from support.attempts import Bench, pid_in, until
from swale.operators import groups, guardian, slots

def run(command, **fields):
    return bench.run(bench.shell(command, **fields))
"""
STUBBORN = "trap '' TERM; sleep 60 & echo $! > pid; wait"


class Scene:
    """An engine in a process of its own, and another's view of the same store."""

    def __init__(self, root, stack):
        self.root, self.stack = root, stack
        self.observer = stack.enter_context(Bench(root, engine="observer"))
        self.directory = self.observer.store.scratch / "attempts" / "e1"

    def launch(self, script, before=""):
        opened = f"bench = Bench({str(self.root)!r})"
        code = "\n".join([PRELUDE, textwrap.dedent(before), opened, textwrap.dedent(script)])
        tests = Path(__file__).parents[1]
        self.engine = subprocess.Popen(
            [sys.executable, "-c", code], cwd=tests, stdout=subprocess.PIPE, text=True
        )
        self.stack.enter_context(self.engine)
        self.stack.callback(self.engine.kill)

    def printed(self):
        return self.engine.stdout.readline().strip()

    def child(self, file="pid"):
        pid = pid_in(self.observer.workdir / file)
        self.stack.callback(lambda: alive(pid) and os.kill(pid, signal.SIGKILL))
        return pid

    def guardian(self):
        listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True)
        for pid, parent, command in (line.split(None, 2) for line in listing.splitlines()):
            if int(parent) == self.engine.pid and "guardian.py" in command:
                return int(pid)
        return None

    def orphans(self):
        return self.observer.executor.orphans("e1")


@pytest.fixture
def scene(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Scene(tmp_path, stack)


def test_children_end_with_their_engine_and_count_as_orphans_until_then(scene):
    scene.launch(f"run({STUBBORN!r}, task='the/task')")
    child, guardian = scene.child(), scene.guardian()
    scene.engine.kill()
    scene.engine.wait()
    until(lambda: scene.orphans() != {"the/task"})
    assert not alive(child)
    assert scene.orphans() == set()
    until(lambda: not alive(guardian))


def test_the_guardian_asks_first_and_leaves_no_file(scene):
    scene.launch("""run("trap 'touch asked; exit' TERM; echo $$ > pid; sleep 60 & wait")""")
    scene.child()
    scene.engine.kill()
    until(lambda: not scene.directory.exists())
    assert (scene.observer.workdir / "asked").exists()


def test_a_child_that_closed_its_descriptors_is_ended_too(scene):
    code = "import os, time; os.closerange(3, 999); print(os.getpid(), file=open('pid', 'w')); time.sleep(60)"
    scene.launch(f"bench.run(bench.job('subprocess', {{'argv': [sys.executable, '-c', {code!r}]}}))")
    child = scene.child()
    scene.engine.kill()
    until(lambda: not scene.orphans())
    assert not alive(child)


def test_a_child_that_outlives_the_guardian_too_is_an_orphan_until_it_ends(scene):
    command = "exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-; echo $$ > pid; exec sleep 60"
    scene.launch(f"run('true', task='over'); run({command!r}, task='the/task')")
    child, guardian = scene.child(), scene.guardian()
    scene.engine.send_signal(signal.SIGSTOP)
    os.waitpid(scene.engine.pid, os.WUNTRACED)
    os.kill(guardian, signal.SIGKILL)
    scene.engine.kill()
    scene.engine.wait()
    until(lambda: not alive(guardian))
    assert scene.orphans() == {"the/task"}
    assert alive(child)
    os.kill(child, signal.SIGKILL)
    until(lambda: not scene.orphans())
    assert not scene.directory.exists()


def test_a_guardian_that_dies_is_replaced(scene):
    scene.launch("run('echo $$ > pid; exec sleep 60')")
    child, first = scene.child(), scene.guardian()
    os.kill(first, signal.SIGKILL)
    until(lambda: scene.guardian() not in (None, first))
    scene.engine.kill()
    until(lambda: not alive(child))


@linux_only
def test_the_guardian_outlasts_the_signals_that_stop_a_service(scene):
    scene.launch("run('echo $$ > pid; exec sleep 60')")
    child, guardian = scene.child(), scene.guardian()

    def ignores_sigterm():
        ignored = Path(f"/proc/{guardian}/status").read_text().partition("SigIgn:")[2].split()[0]
        return int(ignored, 16) & 1 << (signal.SIGTERM - 1)

    until(ignores_sigterm)
    os.kill(guardian, signal.SIGTERM)
    scene.engine.kill()
    until(lambda: not alive(child))


@linux_only
def test_a_child_whose_id_was_not_yet_recorded_is_found_by_its_lock(scene):
    scene.launch("""
        def die(slot, group):
            pid_in(bench.workdir / "pid")
            os.kill(os.getpid(), signal.SIGKILL)
        slots.Slot.record = die
        run("echo $$ > pid; exec sleep 60")
    """)
    child = scene.child()
    until(lambda: not alive(child))


@linux_only
def test_the_daemon_of_a_live_attempt_is_ended_and_that_of_a_finished_one_is_not(scene):
    scene.launch("""
        daemon = "setsid sh -c 'echo $$ > {0}; exec sleep 60' >/dev/null 2>&1 &"
        daemon += "until [ -s {0} ]; do sleep 0.01; done;"
        run(daemon.format("old"))
        run(daemon.format("new") + "sleep 60")
    """)
    old, new = scene.child("old"), scene.child("new")
    scene.engine.kill()
    until(lambda: not scene.directory.exists())
    assert (alive(old), alive(new)) == (True, False)


def test_the_children_of_a_frozen_engine_end_before_its_lease_and_hold_nobody_up(scene):
    scene.launch("""
        bench.call(bench.executor.extend, 60)
        outcome = bench.start(bench.shell("trap 'exit 0' TERM; echo $$ > pid; sleep 60 & wait"))
        pid_in(bench.workdir / "pid")
        def freeze():
            bench.executor.extend(2.1)
            signal.raise_signal(signal.SIGSTOP)
            bench.executor.extend(60)
        bench.call(freeze)
        print(outcome.result(), flush=True)
        print(run("sleep 0.3"), flush=True)
    """)
    child = scene.child()
    os.waitpid(scene.engine.pid, os.WUNTRACED)
    until(lambda: not scene.orphans())
    assert not alive(child)
    scene.engine.send_signal(signal.SIGCONT)
    assert scene.printed().startswith("Stopped(reason='the engine could not renew its lease")
    assert scene.printed().startswith("Succeeded")


@linux_only
@pytest.mark.parametrize("step", ["groups.spawn", "slots.Slot.record"])
def test_a_child_whose_engine_froze_while_starting_it_is_no_success(scene, step):
    scene.launch(f"""
        def frozen(*arguments, **options):
            if "record" in {step!r}:
                pid_in(bench.workdir / "pid")
            bench.call(freeze)
            return go_on(*arguments, **options)
        def freeze():
            bench.executor.extend(2.1)
            signal.raise_signal(signal.SIGSTOP)
            bench.executor.extend(60)
        go_on, {step} = {step}, frozen
        bench.call(bench.executor.extend, 60)
        print(run("trap 'exit 0' TERM; echo $$ > pid; sleep 20 & wait; touch finished"), flush=True)
    """)
    os.waitpid(scene.engine.pid, os.WUNTRACED)
    until(lambda: not scene.orphans())
    scene.engine.send_signal(signal.SIGCONT)
    assert scene.printed().startswith("Stopped(reason='the engine could not renew its lease")
    assert not (scene.observer.workdir / "finished").exists()


@linux_only
def test_a_child_that_is_recorded_just_as_the_guardian_looks_is_no_success(scene):
    scene.launch("""
        bench.call(bench.executor.extend, 60)
        outcome = bench.start(bench.shell("trap 'exit 0' TERM; echo $$ > pid; sleep 60 & wait"))
        child, directory = pid_in(bench.workdir / "pid"), bench.store.scratch / "attempts" / "e1"
        until(lambda: guardian.read_slots(directory)[0][2] == child)
        ((path, state, _, task),) = guardian.read_slots(directory.resolve())
        guardian.read_slots = lambda _: [(path, state, 0, task)]
        guardian._sweep(directory, os.getpid(), os.getsid(0))
        print(outcome.result(), flush=True)
    """)
    assert scene.printed().startswith("Stopped(reason='the engine could not renew its lease")


@linux_only
def test_a_subreaper_reaps_what_it_adopts_and_steals_no_status(scene):
    scene.launch(
        """
        import subprocess
        from swale.operators import children
        children._UNCLAIMED = 60
        other = subprocess.Popen(["sh", "-c", "exit 7"])
        errors = {run("sleep 0.01 & echo $! >> adopted; exit 3").error for _ in range(10)}
        adopted = (bench.workdir / "adopted").read_text().split()
        until(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in adopted))
        print(errors, other.wait())
        """,
        before="import ctypes; assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0",
    )
    assert scene.printed() == "{'`sh` exited with 3: '} 7"


@linux_only
def test_a_child_needs_no_thread_to_wait_for_it_whatever_kernel_python_was_built_for(scene):
    scene.launch(
        """
        bench.start(bench.shell("echo $$ > pid; exec sleep 60"))
        pid_in(bench.workdir / "pid")
        print(run("exit 3").error, [each.name for each in threading.enumerate() if "wait" in each.name])
        """,
        before="import threading; vars(os).pop('pidfd_open', None)",
    )
    assert scene.printed() == "`sh` exited with 3:  []"


def test_statuses_are_right_although_sigchld_was_ignored(scene):
    scene.launch(
        """
        import asyncio
        async def main():
            outcome = asyncio.Future()
            bench.executor.start(bench.shell("exit 3"), lambda _, result: outcome.set_result(result))
            print((await outcome).error)
        asyncio.run(main())
        """,
        before="signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
    )
    assert scene.printed() == "`sh` exited with 3:"


def test_a_low_soft_limit_on_descriptors_does_not_limit_concurrency(scene):
    scene.launch(
        """
        jobs = [bench.shell("exec sleep 60") for _ in range(100)]
        outcomes = [bench.start(job) for job in jobs]
        bench.close()
        print({type(outcome.result()).__name__ for outcome in outcomes})
        """,
        before="resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024))",
    )
    assert scene.printed() == "{'Stopped'}"


@pytest.mark.parametrize(
    ("when", "error"),
    [("before", "Too many open files"), ("during", "`sh` did not exit within 1s")],
)
def test_an_attempt_ends_although_nothing_more_can_be_imported(scene, when, error):
    scene.launch(
        f"""
        def exhaust(now):
            if now == {when!r}:
                resource.setrlimit(resource.RLIMIT_NOFILE, (0, 1024))
        bench.call(bench.executor.extend, 60)
        exhaust("before")
        outcome = bench.start(bench.shell("echo $$ > pid; exec sleep 3", node={{"timeout": 1}}))
        until(lambda: outcome.done() or os.path.exists(bench.workdir / "pid"))
        exhaust("during")
        print(outcome.result(20).transient, outcome.result().error)
        """,
        before="os.environ['SOME_TOKEN'] = 'long enough to mask'; sys.modules.pop('base64', None)",
    )
    said = scene.printed()
    assert said.startswith("True ") and error in said


def test_running_out_of_descriptors_is_transient(scene):
    scene.launch(
        """
        outcomes = [bench.start(bench.shell("sleep 0.5")) for _ in range(30)]
        failures = {(o.error, o.transient) for f in outcomes if hasattr(o := f.result(), "error")}
        print({(error[:38], transient) for error, transient in failures}, run("echo 1").output)
        """,
        before="resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))",
    )
    assert scene.printed() == "{('cannot start `sh`: Too many open files', True)} b'1'"
