"""Real engines on a real store, with a virtual clock and scripted attempts. Nothing here waits."""

import json
import random
from datetime import datetime

import swale
from swale.definition.params import bind_params
from swale.definition.place import Place
from swale.engine.backfills import BackfillOrder
from swale.engine.blueprints import Blueprints
from swale.engine.core import Engine
from swale.engine.errand import RunOrder
from swale.engine.ids import Ids
from swale.engine.options import Options
from swale.engine.roles import backfill_chores, daemon_chores, run_chores
from swale.engine.world import World
from swale.flow import ManualClock
from swale.operators.job import Failed, Stopped, Succeeded
from swale.store.ledger import Ledger
from swale.store.opening import open_store
from swale.store.records import EngineRecord, Version


def at(text):
    """Unix time of an ISO time in UTC."""
    return datetime.fromisoformat(text + "+00:00").timestamp()


def ok(value=None, version=None):
    return Succeeded(json.dumps(value).encode(), version=version)


def broken(error="broken"):
    return Failed(error)


def flaky(error="flaky"):
    return Failed(error, transient=True)


def toml(graph, /, *nodes, **keys):
    """A definition whose nodes, given as dicts, are shell nodes unless they say otherwise."""
    lines = ["[graph]", *assignments({"name": graph, **keys})]
    for node in nodes:
        lines += ["[[node]]", *assignments({"operator": "shell", "params": {"command": "true"}, **node})]
    return "\n".join(lines) + "\n"


def assignments(table):
    return [f"{key} = {_value(value)}" for key, value in table.items()]


def _value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(assignments(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def asset(name, *consumes, **keys):
    return {"name": name, "produces": name, "consumes": list(consumes), **keys}


def task(name, *after, **keys):
    return {"name": name, "after": list(after), **keys}


def define(graph, /, *nodes, **keys):
    return swale.load_str(toml(graph, *nodes, **keys))


class Script:
    """An executor whose attempts take `lab.seconds` and end as `lab.outcomes` says."""

    def __init__(self, lab):
        self.lab = lab
        self.live = {}

    def start(self, job, done):
        lab = self.lab
        lab.started.append(job)
        lab.started_at.append(lab.clock.now())
        outcome = lab.outcomes.get(job.node.name, ok())
        if isinstance(outcome, list):
            outcome = outcome.pop(0) if outcome else ok()
        if callable(outcome):
            outcome = outcome(job)
        self.live[job.name] = (
            lab.clock.monotonic() + lab.seconds.get(job.node.name, 1.0),
            job,
            outcome,
            done,
        )

    def stop(self, job):
        _, _, _, done = self.live[job.name]
        self.live[job.name] = (self.lab.clock.monotonic(), job, Stopped("stopped"), done)

    def orphans(self, engine):
        return set(self.lab.orphans)

    def extend(self, seconds):
        pass

    def wind_down(self):
        pass

    def deliver(self):
        for name, (due, job, outcome, done) in list(self.live.items()):
            if due <= self.lab.clock.monotonic() + 1e-9:
                del self.live[name]
                done(job, outcome)


class Lab:
    """`outcomes` maps a node's name to an outcome, a list of them to use up, or a function of the job."""

    def __init__(self, location, now="2026-09-16T00:30:00", seed=0):
        self.store = open_store(location, create=True)
        self.clock = ManualClock(at(now))
        self.ids = Ids(self.clock, random.Random(seed).randbytes)
        self.client = swale.Client(self.store, clock=self.clock, ids=self.ids)
        self.environ = {}
        self.outcomes = {}
        self.seconds = {}
        self.orphans = set()
        self.started = []
        self.started_at = []
        self.events = []
        self.engines = {}
        self.alerts = []
        """The URL and message of each alert that has arrived."""
        self.down = {}
        """The error that a URL gives instead."""
        self.set_aside = None
        """As a list, it collects the calls that engines make off the loop, instead of their being made."""
        self.period = None
        """Stands in for every chore's period, so that a long simulation does not spend its time polling."""
        commit = self.store.commit

        def commit_and_signal(batch, *, wait=True):
            commit(batch, wait=wait)
            if batch.signal:
                for engine in self.engines:
                    engine.world.signal()

        self.store.commit = commit_and_signal

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for engine in list(self.engines):
            self.kill(engine)
        self.store.close()

    def engine(self, options, chores):
        ledger, name = Ledger(self.store), self.ids.new()
        world = World(
            name, options, ledger, Blueprints(ledger), Script(self), self.clock, self.ids, self.environ
        )
        world.sender, world.aside = self._send, self._aside
        record = EngineRecord(
            name, options.kind, "lab", 1, self.clock.now(), options.concurrency, options.pools
        )

        def slowed(world, runs):
            made = chores(world, runs)
            for chore in made:
                chore.period = max(chore.period, self.period or 0)
            return made

        engine = Engine(world, record, slowed, self.events.extend)
        self.engines[engine] = self.store.join(name, lambda seconds: None)
        return engine

    def _send(self, letters):
        for index, (url, message) in enumerate(letters):
            if url not in self.down:
                self.alerts.append((url, message))
            yield index, self.down.get(url)

    def _aside(self, call):
        if self.set_aside is None:
            call()
        else:
            self.set_aside.append(call)

    def daemon(self, **options):
        engine = self.engine(Options("daemon", **options), daemon_chores(swale.OperatorSet.builtin()))
        self.advance(0)
        return engine

    def begin(self, graph, partition="none", *, concurrency=4, params=None, **asked):
        """Start what `swale run` starts. The order is `engine.order`."""
        version = Version(graph.hash, Place.of(graph))
        order = RunOrder(graph.name, partition, version, bind_params(graph, params or {}), **asked)
        engine = self.engine(Options("run", concurrency), run_chores(graph, order))
        engine.order = order
        return engine

    def run(self, graph, partition="none", **asked):
        """`swale run`, to its end. Returns each node's state."""
        self.finish(self.begin(graph, partition, **asked))
        return self.states(graph.name, partition)

    def begin_backfill(self, prepared, concurrency=4):
        order = BackfillOrder(self.client.backfills._counted(prepared))
        engine = self.engine(Options("backfill", concurrency), backfill_chores(prepared.graph, order))
        engine.order = order
        return engine

    def backfill(self, prepared, concurrency=4):
        """`swale backfill`, to its end. Returns the report."""
        self.finish(self.begin_backfill(prepared, concurrency))
        return self.client.backfills.get(prepared.record.id)

    def finish(self, engine, within=100_000):
        self.advance(within, until=lambda: engine.done)
        assert engine.done
        if engine.order.error is not None:
            raise engine.order.error

    def kill(self, engine):
        self.engines.pop(engine).leave()

    def advance(self, seconds, until=lambda: False):
        """Let time pass, with every turn that falls in it."""
        end = self.clock.monotonic() + seconds
        while True:
            self._turns()
            now = self.clock.monotonic()
            if until() or now >= end - 1e-9:
                return
            waits = [engine.idle_for() for engine in self.engines]
            waits += [due - now for engine in self.engines for due, *_ in engine.world.executor.live.values()]
            self.clock.advance(min(max(min(waits, default=end - now), 1e-6), end - now))

    def _turns(self):
        for _ in range(100_000):
            for engine in self.engines:
                engine.world.executor.deliver()
            due = [engine for engine in self.engines if engine.idle_for() <= 0]
            if not due:
                return
            for engine in due:
                self.turn(engine)
        raise AssertionError("the engines never come to rest")

    def turn(self, engine):
        turn = engine.plan()
        engine.commit(turn)
        engine.act(turn)
        if engine.done:
            self.kill(engine)

    def answer(self, ticket):
        """The text that a request is answered with."""
        self.advance(0)
        answer = self.client.requests.answer(ticket.id)
        return answer and ("refused, " * answer.refused + answer.text)

    def detail(self, graph, partition="none"):
        return self.client.runs.get(graph, partition)

    def states(self, graph, partition="none"):
        return {node.name: node.state for node in self.detail(graph, partition).nodes}

    def node(self, graph, partition, name):
        return self.client.runs.node(graph, partition, name)

    def runs(self, graph):
        return {run.partition: run.state for run in self.client.runs.list(graph, limit=100_000)}

    def take_started(self):
        """The nodes that have started since this was last asked, as `node`, or `node[item]` for a member."""
        names = [job.node.name + (f"[{job.item.decode()}]" if job.item else "") for job in self.started]
        self.started.clear()
        self.started_at.clear()
        return names

    def running(self):
        return [job for engine in self.engines for _, job, *_ in engine.world.executor.live.values()]
