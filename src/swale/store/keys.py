"""Where each record stands. A function that ends in `s`, and a constant, give a prefix to scan."""

from swale.periods.keys import sort_key
from swale.store.records import RunRecord

GRAPHS = "graph/"
ENGINES = "engine/"
REQUESTS = "request/"
ANSWERS = "answer/"
SCHEDULES = "schedule/"
BACKFILLS = "backfill/"
LIMITS = "limit/"
POOLS = "pool/"
MISSES = "miss/"
DEAD = "dead/"
DAMAGED = "damaged/"
ARRIVALS = "arrival/"
"""Runs that made an asset which a published graph waits for."""
SUBSCRIPTIONS = "subscription/"
CAUSES = "cause/"
"""What may lead to an alert, by the time at which it is to be judged."""
INCIDENTS = "incident/"
OUTBOX = "outbox/"
REMAINS = "remains/"
SWEEPS = "sweep/"
"""Runs that may have records or blobs which retention does not keep."""
UNWANTED = "unwanted/"
"""Since when a key, whose record has no time of its own, has been of no use."""

# Indexes.
QUEUED = "queued/"
"""Runs that wait for a daemon, by graph and lane, in the order in which they are taken."""
OWNED = "owned/"
"""Runs by their engine."""
UNSETTLED = "unsettled/"
IDLE = "idle/"
"""Runs that no engine has or will take, by the time since when: the order in which they expire."""
SPARED = "spared/"
"""Entries of `IDLE` that were due, and wait here for their backfill to finish."""
DUE = "due/"
"""Enabled schedules by their next time."""
UNFINISHED_BACKFILLS = "backfilling/"

# Counters.
RUN_COUNTS = "count/run/"
POOL_COUNTS = "count/pool/"
STORINGS = "count/source/"
"""How often each definition has been stored."""
PUBLISHED = "count/published"
"""Rises whenever a graph is published or unpublished."""

PAST_DATES = ":"
"""Sorts after every partition key that begins with a digit, and before every other."""
_LATEST = 10**17 - 1


def moment(instant: float) -> str:
    """A Unix time as text that sorts."""
    return f"{min(max(round(instant * 1e6), 0), _LATEST):017d}"


def instant(moment: str) -> float:
    """The inverse of `moment`."""
    return int(moment) / 1e6


def past(prefix: str) -> str:
    """A key after all that begin with the prefix, and before any other that is greater."""
    return prefix + "~"


def run_path(graph: str, partition: str) -> str:
    """Names a run within keys and blob names."""
    return f"{graph}/{sort_key(partition)}"


def graph(name: str) -> str:
    return GRAPHS + name


def definition(digest: str) -> str:
    return f"source/{digest}"


def storings(graph: str, digest: str) -> str:
    return f"{STORINGS}{graph}/{digest}"


def runs(graph: str) -> str:
    return f"run/{graph}/"


def run(path: str) -> str:
    return f"run/{path}"


def expired_runs(graph: str) -> str:
    return f"{REMAINS}{graph}/"


def expired_run(path: str) -> str:
    """What is left of a run after retention. It is kept apart, so that lists of runs pass it by."""
    return REMAINS + path


def runs_by_time(graph: str) -> str:
    """Of an unpartitioned graph, whose keys do not tell their order."""
    return f"timeline/{graph}/"


def run_by_time(run: RunRecord) -> str:
    return f"{runs_by_time(run.graph)}{moment(run.scheduled_for or run.requested)}/{sort_key(run.partition)}"


def schedule_runs(schedule: str) -> str:
    """The unsettled runs of a schedule."""
    return f"scheduled/{schedule}/"


def nodes(path: str) -> str:
    return f"node/{path}/"


def members(path: str, node: str | None = None) -> str:
    return f"member/{path}/" if node is None else f"member/{path}/{node}."


def task(node: str, member: int = -1) -> str:
    """Names a node, or one of its members, within keys and blob names."""
    return node if member < 0 else f"{node}.{member:05d}"


def task_record(path: str, node: str, member: int = -1) -> str:
    return f"node/{path}/{node}" if member < 0 else f"member/{path}/{node}.{member:05d}"


def histories(path: str) -> str:
    return f"history/{path}/"


def history(path: str, task: str, serial: int) -> str:
    return f"history/{path}/{task}/{serial:08d}"


def attempt(path: str, run_id: str, task: str, serial: int) -> str:
    """Names an attempt's log, tables and large output."""
    return f"{path}/{task}/{run_id}.{serial}"


def output(attempt: str, *, masked: bool = False) -> str:
    return f"output/{attempt}/masked" if masked else f"output/{attempt}"


def limits(name: str) -> str:
    """The shares of a limit, by engine."""
    return f"{LIMITS}{name}/"


def limit_token(name: str) -> str:
    """Changes whenever a share of the limit grows, so that two engines cannot take the same room."""
    return f"{LIMITS}{name}/!"


def misses(graph: str) -> str:
    return f"{MISSES}{graph}/"


def miss(graph: str, schedule: str, last: float) -> str:
    return f"{MISSES}{graph}/{moment(last)}/{schedule}"


def causes(graph: str) -> str:
    """Those that are to be judged at once."""
    return cause(0, graph, "")


def cause(due: float, graph: str, name: str) -> str:
    return f"{CAUSES}{moment(due)}/{graph}/{name}"


def incident(graph: str) -> str:
    return INCIDENTS + graph


def subscription(producer: str, consumer: str) -> str:
    return f"{SUBSCRIPTIONS}{producer}/{consumer}"


def run_count(graph: str, state: str) -> str:
    return f"{RUN_COUNTS}{graph}/{state}"


def pool_count(pool: str, what: str) -> str:
    return f"{POOL_COUNTS}{pool}/{what}"
