"""Planning, running and reading backfills."""

import builtins
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import islice

import msgspec
from msgspec.structs import asdict, replace

from swale.client.backfill_reading import BackfillReading
from swale.client.backfill_views import BackfillEntry, BackfillReport, backfill_view
from swale.client.connection import Connection
from swale.client.definitions import Definition, check_same_project, is_file, load
from swale.client.requests import Ticket, published, submit
from swale.definition.graph import Graph
from swale.definition.params import bind_params
from swale.engine.backfill_pass import own_past
from swale.engine.backfills import BackfillOrder, busy, cancel_unowned
from swale.engine.blueprints import Blueprint
from swale.engine.events import Listener
from swale.engine.introductions import introduce
from swale.engine.options import Options
from swale.engine.selection import check_selection
from swale.engine.takeover import revoke
from swale.errors import Refused, UserError
from swale.periods.eligibility import Summary
from swale.periods.plans import Plan, plan_clipped, plan_on_grid
from swale.phrases import graph_in
from swale.store import keys
from swale.store.interface import Batch
from swale.store.ledger import Seen
from swale.store.orders import BackfillOptions, BackfillRecord, CancelBackfill
from swale.store.records import EngineRecord, Version
from swale.store.writing import put_backfill, put_definition

_BRIEF = 5000
_LISTED = 100_000
"""The most runs that a brief call counts, and that a list does over all its backfills."""


class Prepared(msgspec.Struct, frozen=True):
    """A pass that is ready to be previewed, run or detached. `notes` say what was adjusted."""

    record: BackfillRecord
    graph: Graph
    notes: list[str]
    summary: Summary | None = None
    """What the pass would find, once that has been counted."""


class Backfills:
    """`Client.backfills`. `plan` and `resume` store nothing; `run` and `detach` take what they give.

    Counting reads each run in the range. A `brief` call stops after a few thousand.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def plan(
        self,
        target: Definition,
        start: str | date,
        end: str | date,
        options: BackfillOptions | None = None,
        *,
        params: Mapping[str, object] | None = None,
        select: Iterable[str] = (),
        partition: str | None = None,
        timezone: str | None = None,
    ) -> Prepared:
        """A new backfill of a file or a published graph. `partition` cuts an unpartitioned one's range."""
        connection, from_file = self._connection, is_file(target)
        graph, version = load(connection, target) if from_file else self._published(str(target))
        blueprint, now = Blueprint(graph), connection.clock.now()
        notes: list[str] = []
        zone = graph.timezone if timezone is None else timezone
        if not blueprint.grid.partitioned:
            plan = plan_clipped("daily" if partition is None else partition, zone, start, end)
        elif partition not in (None, graph.partition) or zone != graph.timezone:
            raise UserError(
                f"graph `{graph.name}` has its own {graph.partition} partitions in {graph.timezone}: "
                "--partition and --timezone are for a graph without any"
            )
        else:
            plan, notes = plan_on_grid(blueprint.grid, str(start), str(end), now)
        name, options = connection.ids.new(), _checked(options)
        record = BackfillRecord(name, graph.name, plan, version, now, options, name, from_file=from_file)
        chosen = check_selection(blueprint.tasks, select)
        record = replace(record, params=bind_params(graph, params or {}), select=chosen)
        return _prepared(record, graph, notes)

    def resume(self, backfill: str, options: BackfillOptions | None = None) -> Prepared:
        """Another pass over a backfill, with its definition as it is now.

        An unfinished pass of `all` or `stale` goes on, unless `options` ask for another mode.
        """
        connection, options = self._connection, _checked(options)
        old = connection.backfill(backfill)
        file = old.version.place.file
        if not old.from_file:
            graph, version = self._published(old.graph)
        elif file is None:
            graph, version = connection.blueprints[old.version.definition].graph, old.version
        else:
            graph, version = load(connection, graph_in(file, old.graph))
            place, was = version.place, old.version.place
            workdir = place.workdir if graph.workdir else was.workdir
            python = place.python if graph.python else was.python
            version = Version(graph.hash, replace(place, workdir=workdir, python=python))
        if graph.name != old.graph or not _fits(old.plan, graph):
            raise Refused(
                f"the graph's name or partitions have changed since backfill {backfill}: start a new one"
            )
        mode = old.options.rerun
        goes_on = old.state != "complete" and mode in ("all", "stale") and options.rerun in (None, mode)
        record = BackfillRecord(
            old.id,
            old.graph,
            old.plan,
            version,
            old.created_at,
            replace(options, rerun=mode) if goes_on else options,
            old.pass_id if goes_on else connection.ids.new(),
            old.params,
            check_selection(Blueprint(graph).tasks, old.select) if old.select else (),
            from_file=old.from_file,
        )
        return _prepared(record, graph, [])

    def count(self, prepared: Prepared, *, brief: bool = False) -> Prepared:
        """The pass with its `summary`, and with notes on what it will leave stale."""
        record = prepared.record
        if prepared.summary is not None and (brief or prepared.summary.total == record.plan.count):
            return prepared
        reading = BackfillReading(self._connection)
        summary, notes = reading.forecast(record, Blueprint(prepared.graph), _BRIEF if brief else None)
        record = replace(record, selected=summary.total - summary.skipped)
        return Prepared(record, prepared.graph, builtins.list(dict.fromkeys(prepared.notes + notes)), summary)

    def preview(
        self,
        prepared: Prepared,
        *,
        offset: int = 0,
        limit: int = 1000,
        attempts: bool = True,
        brief: bool = False,
    ) -> BackfillReport:
        """What a pass would find. It writes nothing, and needs no store."""
        counted = self.count(prepared, brief=brief)
        assert counted.summary is not None
        reading = BackfillReading(self._connection)
        return reading.report(counted.record, counted.summary, offset, limit, attempts=attempts)

    def run(self, prepared: Prepared, *, concurrency: int = 4, listener: Listener | None = None) -> str:
        """Make the pass in this process, until it ends or a signal comes. Returns the backfill's id."""
        from swale.client.foreground import serve
        from swale.engine.roles import backfill_chores

        order = BackfillOrder(self._counted(prepared))
        serve(
            self._connection,
            Options("backfill", concurrency),
            backfill_chores(prepared.graph, order),
            listener,
        )
        if order.error is not None:
            raise order.error
        return order.record.id

    def detach(self, prepared: Prepared) -> str:
        """Leave the pass to a daemon. Returns the backfill's id."""
        connection, record = self._connection, replace(self._counted(prepared), detached=True)

        def decide(batch: Batch) -> None:
            old = self._freed(record.id).expect(batch)
            if old is not None and old.owner is not None:
                raise busy(connection.ledger, old)
            put_definition(batch, prepared.graph)
            introduce(batch, connection.ledger, record.graph, record.version)
            put_backfill(batch, old, record)

        connection.commit(decide)
        return record.id

    def get(
        self, backfill: str, *, offset: int = 0, limit: int = 1000, attempts: bool = True, brief: bool = False
    ) -> BackfillReport:
        """A backfill with its counts and one page of its partitions."""
        record, reading = self._connection.backfill(backfill), BackfillReading(self._connection)
        summary = reading.summary(record, _BRIEF if brief else None)
        return reading.report(record, summary, offset, limit, attempts=attempts)

    def list(
        self, *, limit: int = 20, before: str | None = None, brief: bool = False
    ) -> builtins.list[BackfillEntry]:
        """The newest backfills, or those older than the id `before`, newest first.

        The smallest are counted first, so that one vast backfill does not use up what a list may read.
        """
        ledger = self._connection.ledger
        start = None if before is None else keys.BACKFILLS + self._connection.backfill(before).id
        found = ledger.records(
            keys.BACKFILLS, BackfillRecord, start=start, reverse=True, page=min(limit, 1000) + 1
        )
        records = builtins.list(islice((record for record in found if record.id != before), limit))
        reading, entries = BackfillReading(self._connection), {}
        for record in sorted(records, key=lambda each: each.plan.count):
            left = (_BRIEF if brief else _LISTED) - reading.runs_read
            summary = reading.summary(record, left) if left > 0 else None
            entries[record.id] = BackfillEntry(
                **asdict(backfill_view(record, record.owner in reading.alive)),
                summary=summary if summary and summary.total == record.plan.count else None,
            )
        return [entries[record.id] for record in records]

    def cancel(self, backfill: str) -> Ticket | None:
        """Cancel a backfill. One that has an executor is cancelled by a request, which is returned."""
        connection = self._connection
        connection.backfill(backfill)

        def decide(batch: Batch) -> BackfillRecord | None:
            record = self._freed(backfill).expect(batch)
            if record is not None and record.owner is not None:
                return record
            cancel_unowned(
                batch, backfill, record, connection.clock.now(), connection.blueprints, connection.ids
            )
            return None

        owned = connection.commit(decide)
        if owned is None:
            return None
        return submit(connection, CancelBackfill(backfill), owned.graph, (), owned.owner)

    def _freed(self, backfill: str) -> Seen[BackfillRecord]:
        """The record, without an owner that is dead. That one is revoked, since it may only be asleep."""
        connection, ledger = self._connection, self._connection.ledger

        def decide(batch: Batch) -> None:
            record = ledger.backfill(backfill).record
            if record is not None and record.owner is not None and not ledger.is_alive(record.owner):
                engine = ledger.see(keys.ENGINES + record.owner, EngineRecord).expect(batch)
                if engine is not None:
                    revoke(batch, ledger, engine, connection.clock.now())

        connection.commit(decide)
        return ledger.backfill(backfill)

    def _counted(self, prepared: Prepared) -> BackfillRecord:
        """The record, with the number of partitions that its pass sets out to run."""
        record, ledger = prepared.record, self._connection.open(create=True)
        if record.from_file and record.options.rerun is None:
            check_same_project(ledger.graph(record.graph).record, prepared.graph)
        self._connection.blueprints.keep(prepared.graph)
        return self.count(prepared).record

    def _published(self, name: str) -> tuple[Graph, Version]:
        version = published(self._connection.graph(name))
        return self._connection.blueprints[version.definition].graph, version


def _checked(options: BackfillOptions | None) -> BackfillOptions:
    try:
        options = msgspec.convert(msgspec.to_builtins(options or BackfillOptions()), BackfillOptions)
    except msgspec.ValidationError as error:
        raise UserError(f"the backfill's options are not valid: {error}") from None
    no_workers = options.workers is not None and options.workers < 1
    if options.max_parallel < 1 or no_workers or options.retries < 0:
        raise UserError("--max-parallel and --workers must be at least 1, and --retries at least 0")
    return options


def _prepared(record: BackfillRecord, graph: Graph, notes: list[str]) -> Prepared:
    if record.options.reverse and own_past(graph):
        notes = [*notes, "each partition needs earlier ones, so they run oldest first despite --reverse"]
    return Prepared(record, graph, notes)


def _fits(plan: Plan, graph: Graph) -> bool:
    if plan.clipped:
        return graph.partition == "none"
    return (plan.partition, plan.timezone) == (graph.partition, graph.timezone)
