"""What the attempts on one machine share. An executor makes one, and gives it its logs and files."""

import asyncio
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

from swale.definition.place import Place
from swale.operators.groups import Groups
from swale.operators.inputs import SharedInputs
from swale.operators.masking import Masker
from swale.operators.registry import OperatorSet
from swale.operators.spawning import find_program

ATTEMPT_VARIABLES = frozenset(
    f"SWALE_{name}"
    for name in (
        *("RUN_ID", "GRAPH", "PARTITION", "NODE", "ATTEMPT", "IDEMPOTENCY_KEY"),
        *("INPUTS", "INPUTS_FILE", "ITEM", "ITEM_FILE"),
    )
)
"""What swale tells a program. If this process is itself a node, it has some of these from that swale."""


class LogSink(Protocol):
    """Where one attempt's log goes. It never raises: what it cannot store, or hold, it drops."""

    @property
    def backlog(self) -> int:
        """The count of bytes that were written and are not yet stored."""

    def write(self, data: bytes) -> None:
        """Add to the log, without blocking."""

    def close(self) -> Future[Any] | None:
        """Store the rest. If that takes time, give what to wait for."""


class Files(Protocol):
    """Moves tables between this machine and the store."""

    async def fetch(self, name: str) -> Path:
        """A local file, not to be changed, that holds the blob."""

    async def keep(self, name: str, path: Path) -> None:
        """Move a local file into a blob, durably."""


class Site:
    """A place as this machine has it, and the environment of the programs that run there."""

    def __init__(self, place: Place, environ: Mapping[str, str]) -> None:
        self.place = place.here()
        self.path = os.pathsep.join((os.path.dirname(self.place.python), environ.get("PATH") or os.defpath))
        variables = {name: value for name, value in environ.items() if name not in ATTEMPT_VARIABLES}
        variables |= {"PATH": self.path, "PWD": self.place.workdir}
        self.env = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
        self._programs: dict[str, str] = {}

    def which(self, program: str) -> str | None:
        """Where PATH has a program. One that was found is not looked for again."""
        if program not in self._programs and (found := find_program(program, self.path, self.place.workdir)):
            self._programs[program] = found
        return self._programs.get(program)


class Host:
    """Operators, process groups, logs and files, on the running loop.

    `directory` is where its process groups are recorded, and `open_log` is given a `Job.name`.
    """

    def __init__(
        self,
        operators: OperatorSet,
        directory: str,
        open_log: Callable[[str], LogSink],
        files: Files,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.operators = operators
        self.groups = Groups(directory)
        self.open_log = open_log
        self.files = files
        self.inputs = SharedInputs(self.loop)
        self.environ = dict(os.environ if environ is None else environ)
        self.winding_down = False
        """This process was told to stop, and its children may have been told so too."""
        self._sites: dict[Place, Site] = {}
        self._maskers: dict[tuple[str, ...], Masker] = {}

    def site(self, place: Place) -> Site:
        """Where the nodes of a place run. What this machine lacked may be back, as after a deployment."""
        site = self._sites.get(place)
        if site is None or (site.place != place and site.place != place.here()):
            site = self._sites[place] = Site(place, self.environ)
        return site

    def masker(self, secrets: tuple[str, ...]) -> Masker:
        """The masker for a graph that lists these variables."""
        if (masker := self._maskers.get(secrets)) is None:
            masker = self._maskers[secrets] = Masker.of(self.environ, secrets)
        return masker

    async def close(self) -> None:
        """Close the operators and end every process. No attempt may be left."""
        try:
            for operator in self.operators.loaded():
                try:
                    await operator.close()
                except Exception as error:
                    message = f"{type(operator).__name__} failed to close"
                    self.loop.call_exception_handler({"message": message, "exception": error})
        finally:
            self.inputs.clear()
            await self.groups.close()
