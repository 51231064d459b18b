"""What an operator is given for one attempt. Each part is made when it is first used."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from swale.errors import PermanentError
from swale.operators import tables
from swale.operators.groups import GRACE, Group
from swale.operators.host import Host, Site
from swale.operators.inputs import Inputs
from swale.operators.job import Job
from swale.operators.log import Log
from swale.operators.masking import Masker, secret_values
from swale.operators.operator import Seconds

if TYPE_CHECKING:
    from swale.flow.references import Scope


class Performer(Protocol):
    """Whoever waits for the operator."""

    def expire(self, message: str) -> None:
        """The attempt's time is up."""

    def conclude(self) -> None:
        """The operator may be done."""


class Attempt[P: msgspec.Struct]:
    """One attempt of a node, or one poll of it. It is used on the event loop only."""

    params: P
    """The node's params, typed and not rendered."""

    overdue = "the attempt did not finish"
    """How the error of a timeout begins."""
    groups: tuple[Group, ...] = ()
    """The process groups that work on it."""
    last_call: Callable[[], None] | None = None
    """Called before it is stopped or times out. If that completes the operator's future, the result holds."""

    _scope: Scope | None = None
    _masker: Masker | None = None
    _log: Log | None = None
    _timer: asyncio.TimerHandle | None = None
    _deadline = float("inf")
    _owned: tuple[Group, ...] = ()
    _temporary: tuple[Path, ...] = ()
    _holds = 0
    _released: Callable[[], None] | None = None

    def __init__(self, job: Job, host: Host, performer: Performer) -> None:
        self.job = job
        self.host = host
        self._performer: Performer | None = performer

    @property
    def site(self) -> Site:
        """The directory, interpreter and environment of its programs."""
        return self.host.site(self.job.run.place)

    @property
    def inputs(self) -> Inputs:
        """Its job's inputs."""
        return self.host.inputs.of(self.job)

    @property
    def scope(self) -> Scope:
        """What its templates can refer to."""
        if self._scope is None:
            from swale.operators.scope import scope_of

            self._scope = scope_of(self.job, self.host.environ, self.inputs.decode)
        return self._scope

    def render(self, text: str) -> str:
        """A template's text, with each value inserted as it is."""
        if "{{" not in text:
            return text
        from swale.definition.templates import render_text

        return render_text(text, self.scope)

    def rendered(self) -> P:
        """The params, with every string rendered."""
        from swale.definition.templates import render_value

        node = self.job.node
        typed: P = self.host.operators.find(node.operator)[1].read(render_value(node.params, self.scope))
        return typed

    @property
    def masker(self) -> Masker:
        """Hides its secrets. Errors, the log and the copy of the output that is shown all pass through it."""
        return self._masker or self.host.masker(self.job.run.secrets)

    def conceal(self, *values: str) -> None:
        """Treat these values as secrets, in the streams that begin from now on."""
        self._masker = self.masker.adding(values)

    def conceal_variables(self, variables: Mapping[str, str]) -> None:
        """Treat as secrets those of the variables that would be such in the environment."""
        self.conceal(*secret_values(variables, self.job.run.secrets))

    @property
    def log(self) -> Log:
        """Its log. The polls of an attempt share one."""
        if self._log is None:
            self._log = Log(self.host.open_log(self.job.name), lambda: self.masker)
        return self._log

    def limit(self, seconds: float) -> None:
        """Time out this long from now, unless an earlier limit stands. A timeout is a transient failure."""
        deadline = time.monotonic() + seconds
        if deadline < self._deadline:
            if self._timer is not None:
                self._timer.cancel()
            self._deadline = deadline
            self._timer = self.host.loop.call_later(seconds, self._expire, Seconds(seconds))

    def own(self, group: Group) -> None:
        """Make a group part of the attempt: it is ended when the attempt ends, and waited for."""
        self.groups += (group,)
        self._owned += (group,)

    def borrow(self, group: Group) -> None:
        """Have a long-lived group work on the attempt.

        It is ended, and waited for, only if the attempt is stopped or times out, or its first process exits.
        """
        group.relabel(self.job.task)
        self.groups += (group,)

    def give_back(self, group: Group) -> None:
        """A borrowed group is done with the attempt. Whatever becomes of the attempt leaves it alone."""
        self.groups = tuple([other for other in self.groups if other is not group])

    def hold(self) -> Callable[[], None]:
        """Keep the log open and the outcome back, until the function that this gives is called, once."""
        self._holds += 1
        return self._let_go

    def temporary(self, suffix: str = "") -> Path:
        """A new, empty, private file. It is removed when the attempt ends."""
        import tempfile

        descriptor, name = tempfile.mkstemp(suffix, dir=self.host.groups.directory)
        os.close(descriptor)
        self._temporary += (Path(name),)
        return Path(name)

    async def fetch(self, name: str) -> Path:
        """A local file, not to be changed, that holds the table that a marker names."""
        if not tables.is_table(name):
            raise PermanentError(f"`{name}` is not the name of a table")
        return await self.host.files.fetch(name)

    async def keep(self, path: Path, file: str) -> str:
        """Move a local file into the store as this attempt's table `file`. Gives the name for its marker."""
        name = tables.blob_name(self.job.name, file)
        await self.host.files.keep(name, path)
        return name

    def conclude(self) -> None:
        """If the future that the operator gave is done, have its result taken now and not a turn later."""
        if self._performer is not None:
            self._performer.conclude()

    # The rest is called by its `Performance`, and not by operators.

    def abort(self, grace: float = GRACE) -> None:
        """Begin to end every group that works on the attempt."""
        self._owned = self.groups
        self.hurry(grace)

    def hurry(self, grace: float) -> None:
        """Give the groups that end with the attempt no longer than this."""
        for group in self._owned:
            group.end(grace)

    def release(self, released: Callable[[], None]) -> None:
        """The operator is done. End what it left, and call back once nothing is, which may be at once."""
        self._performer = self.last_call = None
        if self._timer is not None:
            self._timer.cancel()
        self._released = released
        let_go = self.hold()
        for group in self.groups:
            if not group.gone and (group in self._owned or group.status is not None):
                group.end()
                group.when_gone(self.hold())
        let_go()

    def _expire(self, limit: Seconds) -> None:
        if self._performer is not None:
            self._performer.expire(f"{self.overdue} within {limit}")

    def _let_go(self) -> None:
        self._holds -= 1
        if self._holds or self._released is None:
            return
        if self._log is not None and (storing := self._log.close()) is not None:
            self._holds = 1
            storing.add_done_callback(lambda _: self.host.loop.call_soon_threadsafe(self._let_go))
            return
        for path in self._temporary:
            with contextlib.suppress(OSError):
                path.unlink()
        released, self._released = self._released, None
        self._log = self._scope = None
        released()
