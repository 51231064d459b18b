"""Graphs that alert, and what a lab has sent for them."""

from support.lab import asset, define
from swale.store import keys

MINUTE, HOUR, DAY = 60, 3600, 86400
CHAT, PAGER = "json://chat/hunter2-chat", "json://pager/hunter2-pager"
NOTIFY = ["{{ env.CHAT }}"]
BOTH = ["{{ env.CHAT }}", "json://pager/{{ env.PAGER }}"]


def set_up(lab):
    lab.period = HOUR
    lab.environ.update(CHAT=CHAT, PAGER="hunter2-pager")


def publish(lab, *nodes, name="g", notify=NOTIFY, **keys):
    lab.client.graphs.publish(define(name, *(nodes or [asset("a")]), notify=notify, **keys))


def run(lab, partition, outcome, graph="g"):
    lab.outcomes["a"] = outcome
    lab.client.requests.start(graph, [partition])
    lab.advance(5)


def titles(lab, url=CHAT):
    return [message.title for to, message in lab.alerts if to == url]


def last(lab):
    return lab.alerts[-1][1].body


def stored(lab, *prefixes):
    return [key for key, _ in lab.store.dump() if key.startswith(prefixes or (keys.CAUSES, keys.OUTBOX))]


def down(lab, seconds):
    for engine in list(lab.engines):
        lab.kill(engine)
    lab.clock.advance(seconds)
    lab.daemon()
