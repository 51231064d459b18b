"""Random definitions. Partitions last a minute or two, so that a short history crosses many of them."""

import random

from support.lab import asset, define, task

POOLS = {"db": 2}
FIRST_MINUTE = 26
CRON_SECONDS = {"* * * * *": 60, "*/30 * * * * *": 30, "*/2 * * * *": 120}
POLICIES = ["skip_dependents", "skip_dependents", "continue", "stop", "fail_fast"]


def partition_key(minute):
    return f"20260916T{minute // 60:02}{minute % 60:02}"


class Project:
    """A graph's file, which is edited now and then. Each part of it follows from a seed of its own."""

    def __init__(self, name, rng, known, producer=None):
        self.name, self._rng, self._known, self._producer = name, rng, known, producer
        self.partition = rng.choice(["none", "1m", "1m", "1m", "2m"])
        self._fixed = {"partition": self.partition, "max_active_runs": rng.choice([1, 2, 16])}
        if self.partition != "none":
            self._fixed["start"] = partition_key(FIRST_MINUTE)
        self._settings = rng.random()
        self._shapes = [rng.random() for _ in range(rng.randint(1, 5))]
        self._code = [0] * 6
        self._load()

    def edit(self):
        rng, shapes = self._rng, self._shapes
        how, at = rng.randrange(6), rng.randrange(len(shapes))
        if how == 0:
            self._settings = rng.random()
        elif how == 1:
            shapes[at] = rng.random()
        elif how == 2 and len(shapes) > 1:
            shapes.pop()
        elif how == 3 and len(shapes) < 6:
            shapes.append(rng.random())
        else:
            self._code[at] += 1
        self._load()

    def _load(self):
        nodes = []
        for name, shape, code in zip("abcdef", self._shapes, self._code, strict=False):
            nodes.append(self._node(name, random.Random(shape), code, nodes))
        settings = self._graph_keys(random.Random(self._settings))
        self.graph = define(self.name, *nodes, **settings, **self._fixed)
        self._known[self.graph.hash] = self.graph

    def _graph_keys(self, rng):
        keys = {"on_failure": rng.choice(POLICIES), "resources": {"cpu": 2}, "params": {"p": 0}}
        if rng.random() < (0.15 if self._producer else 0.45):
            keys["schedule"] = rng.choice(list(CRON_SECONDS))
            keys["overlap"] = rng.choice(["allow", "skip", "queue", "cancel_previous"])
            keys |= rng.choice(
                [
                    {},
                    {"catchup_policy": "skip"},
                    {"catchup": "2m"},
                    {"catchup_policy": "all", "catchup_max": 2},
                ]
            )
        if rng.random() < 0.25:
            keys["notify"] = ["json://alerts.invalid/"]
            if "schedule" in keys and rng.random() < 0.5:
                keys["deadline"] = "40s"
        return keys

    def _node(self, name, rng, code, earlier):
        assets = [node["name"] for node in earlier if "produces" in node]
        kind = rng.choice(["asset"] * 4 + ["task"] * 3 + ["check"]) if earlier else "asset"
        if kind == "asset":
            upstreams = rng.sample(assets, min(len(assets), rng.choice([0, 1, 1, 1, 2])))
            node = asset(name, *upstreams, *self._inputs(name, rng, first=not earlier))
            if upstreams and rng.random() < 0.25:
                node["trigger_rule"] = "none_failed"
        elif kind == "task":
            upstreams = rng.sample(
                [node["name"] for node in earlier[-3:]], min(len(earlier), rng.randint(1, 2))
            )
            rule = rng.choice(["all_succeeded", "none_failed", "all_done", "all_done", "one_failed"])
            node = task(name, *upstreams, trigger_rule=rule)
        else:
            # Of the newest asset, which nothing consumes yet: a check must not wait for a consumer.
            upstreams, node = [], task(name, checks=assets[-1])
        command = f"echo {code}" + rng.choice(["", " {{ params.p }}"])
        plain = [node["name"] for node in earlier if node["name"] in upstreams and "each" not in node]
        if plain and rng.random() < 0.2:
            node["when"] = f"upstream.{plain[0]}.go"
        if plain and rng.random() < 0.3:
            node["each"] = f"{{{{ upstream.{plain[-1]}.items }}}}"
            command += f" {{{{ item }}}} {{{{ upstream.{plain[0]}.by }}}}"
        for odds, keys in [
            (0.3, {"retries": rng.randint(1, 2)}),
            (0.3, {"pool": "db"}),
            (0.25, {"resources": {"cpu": rng.randint(1, 2)}}),
            (0.15, {"on_failure": rng.choice(POLICIES)}),
            (0.1, {"priority": 1}),
            (0.05, {"windows": [{"start": "00:32", "end": "00:31"}]}),
        ]:
            if rng.random() < odds:
                node |= keys
        return node | {"params": {"command": command}}

    def _inputs(self, name, rng, *, first):
        partitioned, entries = self.partition != "none", []
        if self._producer and (first or rng.random() < 0.15):
            window = {"from": -1, "to": 0} if partitioned and rng.random() < 0.3 else {}
            entries.append({"asset": f"{self._producer}.a", **window})
        if partitioned and rng.random() < 0.1:
            entries.append({"asset": rng.choice(["a", name]), "from": -1, "to": -1})
        return entries
