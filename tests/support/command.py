"""Real `swale` processes, typed in a folder of their own."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from support.lab import assignments
from support.store_processes import eventually

SWALE = (sys.executable, "-m", "swale")
PATIENCE = 60

# A user's shell has none of these, and each would change what a test sees or how long it takes.
_UNSET = (
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
    "NO_COLOR",
    "FORCE_COLOR",
    "SWALE_LOG",
    "SWALE_TOKEN",
)


@dataclass
class Done:
    """A command that has ended."""

    code: int
    out: str
    err: str

    @property
    def lines(self):
        """Those of stdout."""
        return self.out.splitlines()

    @property
    def json(self):
        """The one document on stdout."""
        return json.loads(self.out)

    def expect(self, code):
        """Check that it ended with that code, or with any for None, and without a crash."""
        assert code in (None, self.code), f"exit {self.code}, not {code}:\n{self.out}{self.err}"
        assert "Exception ignored" not in self.err, self.err
        assert not any(line.startswith("Traceback") for line in self.err.splitlines()), self.err
        return self


class Started:
    """A command in the background, whose streams go to files."""

    def __init__(self, argv, files, **options):
        self._out, self._err = files.with_suffix(".out"), files.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.process = subprocess.Popen(argv, start_new_session=True, **(streams | options))

    @property
    def out(self):
        """Stdout so far."""
        return self._out.read_bytes().decode(errors="replace")

    @property
    def err(self):
        """Stderr so far."""
        return self._err.read_bytes().decode(errors="replace")

    def says(self, text):
        """Wait until either stream holds the text."""
        eventually(lambda: self.process.poll() is not None or text in self.out + self.err, PATIENCE)
        assert text in self.out + self.err, f"it ended without {text!r}:\n{self.out}{self.err}"
        return self

    def finish(self, code=0):
        """Wait for it to end with that code."""
        return Done(self.process.wait(PATIENCE), self.out, self.err).expect(code)

    def stop(self, number=signal.SIGTERM, code=0):
        """Send it a signal, and wait for it to end with that code."""
        self.process.send_signal(number)
        return self.finish(code)


class Swale:
    """`swale("status", "g")` runs a command and checks its exit code. Leaving kills what was started."""

    def __init__(self, folder, store=None):
        self.folder = Path(folder) / "project"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.store = str(store or Path(folder) / "store")
        self._started = []

    def __call__(self, *arguments, code=0, env=None, **options):
        return self.start(*arguments, env=env, **options).finish(code)

    def json(self, *arguments, code=0):
        """The document that a command prints with `--json`."""
        return self(*arguments, "--json", code=code).json

    def start(self, *arguments, env=None, program=SWALE, **options):
        """Start a command. In `env`, None unsets a variable; `options` go to `Popen`."""
        inherited = {name: value for name, value in os.environ.items() if name not in _UNSET}
        merged = inherited | {"SWALE_STORE": self.store, "STARTED_IN": str(self.folder)} | (env or {})
        options = {"cwd": self.folder, "env": {k: v for k, v in merged.items() if v is not None}} | options
        argv = [*program, *(each if isinstance(each, bytes) else str(each) for each in arguments)]
        self._started.append(Started(argv, self.folder.parent / f"command-{len(self._started)}", **options))
        return self._started[-1]

    def daemon(self, *arguments, **options):
        """Start a daemon, and wait until it is registered on the store."""
        started = self.start("daemon", *arguments, **options)

        def is_registered():
            assert started.process.poll() is None, started.err
            done = self("status", "--json", code=None)
            return done.code == 0 and any(each["pid"] == started.process.pid for each in done.json["engines"])

        eventually(is_registered, PATIENCE)
        return started

    def write(self, name, text):
        """Write a file, without the indentation that the test gave its text, and give its name."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def define(self, *nodes, name="g", **keys):
        """Write `<name>.toml` from `shell` nodes and the `[graph]` keys, and give the file's name."""
        return self.write(f"{name}.toml", "\n".join([f"[graph]\n{_toml({'name': name} | keys)}", *nodes]))

    def read(self, name):
        """A file's text, or nothing while there is no such file."""
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text()
        return ""

    def processes(self):
        """The command line of each live process that descends from one started here, by pid. Linux only."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"STARTED_IN={self.folder}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                    found[int(entry.name)] = (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode()
        return found

    def touch(self, name):
        """Make an empty file, for a node that waits for one."""
        (self.folder / name).touch()

    def appears(self, name):
        """Wait for a node to make a file."""
        eventually((self.folder / name).exists, PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for started in self._started:
            started.process.kill()
            started.process.wait()


def shell(name, command="true", **keys):
    """The TOML of a shell node. It is an asset named after itself, unless it has `after` or `checks`."""
    produces = {} if keys.keys() & {"after", "checks"} else {"produces": name}
    keys = {"name": name, "operator": "shell", **produces, **keys, "params": {"command": command}}
    return f"[[node]]\n{_toml(keys)}"


def held(name="gate"):
    """A command that makes the file `<name>.reached`, and then waits for the file `name`."""
    return f"touch {name}.reached; while [ ! -e {name} ]; do sleep 0.02; done"


def _toml(keys):
    return "".join(f"{line}\n" for line in assignments(keys))
