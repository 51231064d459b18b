"""Ends an engine's process groups when the engine dies or is about to lose its lease.

This file is also a program, run with `python -I -S`, so it imports nothing but the standard library.
Its standard input is a pipe from the engine, on which each line is a new cutoff on the monotonic clock.
It learns of the groups from the slot files (see `slots`), and only when it has to end them.
"""

import fcntl
import os
import select
import signal
import sys
import time

GRACE = 1.0
"""From SIGTERM to SIGKILL."""
LEAD = 2.0
"""How long before the end of a lease the groups are ended."""

# A slot file is one line: a state, the group's id in ten columns, and the task.
SLOT = "slot-"
FREE, LIVE, ENDING, ENDED = b"-", b"+", b"!", b"x"
TASK_OFFSET = 11

_HAS_PROC = os.path.exists("/proc/self/fdinfo")


def read_slots(directory: str) -> list[tuple[str, bytes, int, str]]:
    """The path, state, group and task of each slot in use. The group is 0 until it is known."""
    slots = []
    for name in os.listdir(directory):
        if name.startswith(SLOT):
            path = os.path.join(directory, name)
            with open(path, "rb") as file:
                line = file.readline()
            if line.endswith(b"\n") and line[:1] != FREE:
                slots.append((path, line[:1], int(line[1:TASK_OFFSET]), line[TASK_OFFSET:-1].decode()))
    return slots


def orphans(directory: str) -> set[str]:
    """The tasks that still have a process, of the engine that had `directory`, which goes with the last."""
    try:
        if _locked(directory, fcntl.LOCK_EX):
            slots = [task for _, state, _, task in read_slots(directory) if state != ENDED]
        else:
            slots = [task for path, _, _, task in read_slots(directory) if _locked(path, fcntl.LOCK_SH)]
            if not slots:
                remove(directory)
    except FileNotFoundError:
        return set()
    return set(slots) - {""}


def _locked(path: str, probe: int) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, probe | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def remove(directory: str) -> None:
    """Remove an engine's directory, with its slots and its attempts' temporary files."""
    # Every run ends with this, and importing `shutil` would take longer than its commits.
    for folder, _, files in os.walk(directory, topdown=False):
        try:
            for name in files:
                os.unlink(os.path.join(folder, name))
            os.rmdir(folder)
        except OSError:
            continue


def processes() -> list[int]:
    """Every process that /proc shows, if there is one."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit()] if _HAS_PROC else []


def standing(pid: int) -> tuple[bool, int]:
    """Whether a process of /proc has exited, and its parent."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b") ")[2].split()
        # The first thread shows as a zombie while others still run.
        return fields[0] in b"ZX" and int(fields[17]) <= 1, int(fields[1])
    except FileNotFoundError, ProcessLookupError, PermissionError, IndexError:
        return True, 0


def signal_sessions(leaders: set[int], number: int) -> set[int]:
    """Signal the group of each leader; 0 only asks. Gives the leaders that have a live process.

    Each leader began a session. Where /proc shows them, the session's other groups, such as the one that
    `timeout` makes, are signalled too, and zombies that nothing reaps are not taken for live.
    """
    groups = {leader: leader for leader in leaders}
    live = leaders
    if _HAS_PROC and leaders:
        live = set()
        try:
            for pid in processes():
                session, group = _session_and_group(pid)
                if session in leaders and not standing(pid)[0]:
                    live.add(session)
                    groups[group] = session
        except OSError:
            # There is no descriptor to look with, so the groups' own answers have to do.
            live = leaders
    return live & {leader for group, leader in groups.items() if _send(-group, number)}


def _session_and_group(pid: int) -> tuple[int, int]:
    try:
        return os.getsid(pid), os.getpgid(pid)
    except OSError:
        return -1, -1


def _send(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except ProcessLookupError, PermissionError:
        return False
    return True


def _holders(paths: set[str], engine: int) -> dict[int, set[str]]:
    """The slots whose lock each process holds. What a finished attempt left has the file, but no lock."""
    found: dict[int, set[str]] = {}
    for pid in set(processes()) - {engine}:
        try:
            descriptors = os.listdir(f"/proc/{pid}/fd")
        except OSError:
            continue
        for descriptor in descriptors:
            try:
                if (path := os.readlink(f"/proc/{pid}/fd/{descriptor}")) in paths:
                    with open(f"/proc/{pid}/fdinfo/{descriptor}", "rb") as info:
                        if b"WRITE" in info.read():
                            found.setdefault(pid, set()).add(path)
            except OSError:
                continue
    return found


def _mark(path: str, state: bytes, group: int | None = None) -> None:
    """Tell the engine, if it lives, whose doing the end was. It may have freed or reused the slot since."""
    try:
        with open(path, "r+b", buffering=0) as file:
            head = file.read(TASK_OFFSET)
            if head[:1] != FREE and group in (None, int(head[1:])):
                os.pwrite(file.fileno(), state, 0)
    except OSError:
        pass


def _sweep(directory: str, engine: int, engine_session: int) -> None:
    slots = {path: group for path, state, group, _ in read_slots(directory) if state != ENDED}
    began = time.monotonic()
    for path, group in slots.items():
        _mark(path, ENDING, group)
    sessions = signal_sessions({group for group in slots.values() if group}, signal.SIGTERM)
    waited = 0.0
    while (slots or sessions) and waited < LEAD:
        time.sleep(0.02)
        waited = time.monotonic() - began
        sessions = signal_sessions(sessions, signal.SIGKILL if waited >= GRACE else 0)
        # A lock finds a child that the engine had no time to record, and one that left its session.
        held: set[str] = set()
        for pid, paths in _holders(set(slots), engine).items():
            for path in paths - held:
                _mark(path, ENDING)
            held |= paths
            session = _session_and_group(pid)[0]
            if session == engine_session:
                _send(pid, signal.SIGKILL)
            elif session > 0 and session not in sessions:
                sessions |= signal_sessions({session}, signal.SIGKILL if waited >= GRACE else signal.SIGTERM)
        for path, group in list(slots.items()):
            if (group or _HAS_PROC) and group not in sessions and path not in held:
                _mark(path, ENDED, group)
                del slots[path]


def main(directory: str, lock: int, engine: int, engine_session: int) -> None:
    """Keep watch until the engine's pipe closes. `lock` is the descriptor that locks the directory."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    cutoff: float | None = None
    pending = b""
    while True:
        if select.select([0], [], [], None if cutoff is None else max(cutoff - time.monotonic(), 0))[0]:
            if not (data := os.read(0, 65536)):
                break
            *lines, pending = (pending + data).split(b"\n")
            cutoff = float(lines[-1]) if lines else cutoff
        else:
            _sweep(directory, engine, engine_session)
            # An engine that was frozen may start one more child before it looks at the clock.
            cutoff = time.monotonic() + 0.25
    _sweep(directory, engine, engine_session)
    os.close(lock)
    orphans(directory)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
