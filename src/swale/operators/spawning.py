"""Starting a program, with the C library's `posix_spawn`.

This is what bounds the rate of short commands. `subprocess` waits to be woken twice and takes a fifth
longer, and `os.posix_spawn` cannot set a directory.
"""

import contextlib
import ctypes
import errno
import os
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

_SETSIGDEF, _SETSIGMASK = 0x04, 0x08
_SETSID = 0x400 if sys.platform == "darwin" else 0x80
_Opaque = ctypes.c_uint64 * 128
"""Room for one of the library's own structures, of which the largest has 336 bytes."""

_libc = ctypes.PyDLL(None)
_posix_spawn = ctypes.CDLL(None).posix_spawn
"""The one call that waits, and so the one that lets other threads run."""
_CAN_SET_DIRECTORY = hasattr(_libc, "posix_spawn_file_actions_addchdir_np")
"""glibc can from 2.29, and Red Hat Enterprise Linux 8 has 2.28."""


def spawn(
    argv: Sequence[str],
    *,
    cwd: str,
    env: Mapping[bytes, bytes],
    streams: Sequence[int],
    inherited: Sequence[int] = (),
    executable: str | None = None,
) -> int:
    """Start a program in a session of its own, and return its pid. It keeps `inherited` under their numbers.

    In its own session, a program that asks the terminal for a password fails at once, where a mere
    background group would be stopped for ever. Raises OSError, or ValueError for a NUL.
    """
    program = executable or find_program(argv[0], os.fsdecode(env.get(b"PATH", b"")) or os.defpath, cwd)
    if program is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), argv[0])
    # Given a directory and a relative path, macOS starts the program and reports that it is missing.
    program = os.path.join(os.path.abspath(cwd), program) if not program.startswith(os.sep) else program
    if not _CAN_SET_DIRECTORY:
        return _spawn_by_subprocess(program, argv, cwd, env, streams, inherited)
    arguments, variables = _strings(list(map(os.fsencode, argv))), _strings(list(map(b"=".join, env.items())))
    actions, pid = _Opaque(), ctypes.c_int()
    _check(_libc.posix_spawn_file_actions_init(actions))
    try:
        _check(_libc.posix_spawn_file_actions_addchdir_np(actions, os.fsencode(cwd)))
        for number, descriptor in enumerate(streams):
            _check(_libc.posix_spawn_file_actions_adddup2(actions, descriptor, number))
        for descriptor in inherited:
            if sys.platform == "darwin":
                _check(_libc.posix_spawn_file_actions_addinherit_np(actions, descriptor))
            else:
                _check(_libc.posix_spawn_file_actions_adddup2(actions, descriptor, descriptor))
        path = os.fsencode(program)
        failure = _posix_spawn(ctypes.byref(pid), path, actions, _attributes(), arguments, variables)
    finally:
        _libc.posix_spawn_file_actions_destroy(actions)
    if failure:
        usable = os.path.isdir(cwd) and os.access(cwd, os.X_OK)
        reason = os.strerror(failure)
        if failure == errno.ENOENT and usable and os.path.isfile(program):
            reason = "the interpreter that it names is missing; see its `#!` line, which must not end in CRLF"
        raise OSError(failure, reason, argv[0] if usable else cwd)
    return pid.value


def find_program(name: str, search_path: str, cwd: str) -> str | None:
    """Where a shell in that directory would find a program."""
    if os.sep in name or "\0" in name:
        return name
    candidates = (os.path.join(cwd, directory, name) for directory in search_path.split(os.pathsep))
    return next((path for path in candidates if os.access(path, os.X_OK) and os.path.isfile(path)), None)


def keep_descriptors_from_children() -> None:
    """Python opens none that a program would inherit, but this process may have been started with some."""
    with contextlib.suppress(FileNotFoundError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            if descriptor > 2:
                with contextlib.suppress(OSError):
                    os.set_inheritable(descriptor, False)


def occupy_standard_descriptors() -> None:
    """If one is closed, a pipe could get its number, and be overwritten as a child's streams are set up."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def _spawn_by_subprocess(
    program: str,
    argv: Sequence[str],
    cwd: str,
    env: Mapping[bytes, bytes],
    streams: Sequence[int],
    inherited: Sequence[int],
) -> int:
    import subprocess

    stdin, stdout, stderr = streams
    process = subprocess.Popen(
        argv,
        executable=program,
        cwd=cwd,
        env=env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=inherited,
        start_new_session=True,
    )
    # The caller collects the status, so `subprocess` must think that there is none to collect.
    process.returncode = 0
    return process.pid


@cache
def _attributes() -> Any:
    """No signal is blocked or ignored, whatever Python, `nohup` or a shell's `&` did to this process."""
    attributes, signals = _Opaque(), _Opaque()
    _check(_libc.posix_spawnattr_init(attributes))
    _libc.sigemptyset(signals)
    _check(_libc.posix_spawnattr_setsigmask(attributes, signals))
    _libc.sigfillset(signals)
    _check(_libc.posix_spawnattr_setsigdefault(attributes, signals))
    _check(_libc.posix_spawnattr_setflags(attributes, ctypes.c_short(_SETSID | _SETSIGDEF | _SETSIGMASK)))
    return attributes


def _strings(values: list[bytes]) -> Any:
    """A C array of strings, ended by a null pointer."""
    if b"\0" in b"".join(values):
        raise ValueError("its arguments or its environment hold a NUL character")
    return (ctypes.c_char_p * (len(values) + 1))(*values)


def _check(failure: int) -> None:
    if failure:
        raise OSError(failure, os.strerror(failure))
