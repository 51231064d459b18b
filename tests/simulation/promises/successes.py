"""A recorded success runs again only on request, and no attempt is lost from the history."""

from simulation.promises.records import HANDLERS, made_from, minute_of
from swale.periods.keys import sort_key
from swale.store.orders import Complete, Rerun


class Successes:
    def __init__(self, oracle):
        self._records, self._seen = oracle.records, oracle.seen

    def committed(self, commit):
        records = self._records
        for path, task, old, new in commit.tasks():
            before = records.run_before(commit, path)
            if old is None or before is None or (before.expired and new is None):
                continue
            if new is not None and old.last is not None and new.last.serial != old.last.serial:
                kept = records["history"].get(f"{path}/{task}/{old.last.serial:08}")
                assert kept is not None, f"attempt {old.last.serial} of {path}/{task} is lost"
                assert kept.state not in ("running", "polling"), (
                    f"{path}/{task} has a past attempt {kept.state}"
                )
            if old.state != "succeeded" or "." in task:
                continue
            if new is None or new.state != "succeeded" or new.last.serial != old.last.serial:
                self._seen["successes rerun"] += 1
                assert task in self._asked_for(commit, path, before), (
                    f"{path}/{task} loses its success unasked"
                )

    def _asked_for(self, commit, path, before):
        records = self._records
        run = records.run(path)
        graph, was = records.graph_of(run), records.graph_of(before)
        if self._reruns_anything(commit, before, run):
            return was.by_name
        nodes = {
            name: commit["node"].get(f"{path}/{name}", (records.task(path, name),))[0] for name in was.by_name
        }
        roots, moved = _rewired(was, graph), set()
        if commit.process and commit.process.options.kind == "run" and before.owner is None:
            # A request may move it on again in the commit in which it is moved to the command's file.
            file = records.graphs[commit.process.order.version.definition]
            moved = made_from(file, _rewired(was, file)) if commit["request"] else moved
        for name, (request, _) in commit["request"].items():
            applied = isinstance(request, Rerun | Complete) and not records["answer"][name].refused
            if applied and f"{request.graph}/{sort_key(request.partition)}" == path:
                roots |= _early(run, graph, nodes) if isinstance(request, Complete) else {request.node}
        roots |= {
            name for name, record in nodes.items() if record and self._has_news(path, graph, name, nodes)
        }
        return made_from(graph, roots | moved)

    def _reruns_anything(self, commit, before, run):
        if commit.process is None or before.owner is not None:
            return False
        if commit.process.options.kind == "run":
            return commit.process.order.rerun in ("all", "stale")
        backfill = self._records["backfill"].get(run.backfill)
        if backfill is None or backfill.options.rerun not in ("all", "stale"):
            return False
        return backfill.options.rerun == "stale" or before.backfill_pass != backfill.pass_id

    def _has_news(self, path, graph, name, before):
        node = graph.by_name.get(name)
        if node is None or node.trigger_rule not in HANDLERS:
            return False
        ended = ["failed", "cancelled"] + ["succeeded", "skipped"] * (node.trigger_rule == "all_done")
        seen = [(before.get(other), self._records.task(path, other)) for other in before[name].saw_blocked]
        # An upstream may end and be reopened in one commit.
        has_ended = any(old and old.state == "running" and old != new for old, new in seen)
        return has_ended or any(record and record.state in ended for pair in seen for record in pair)


def _early(run, graph, nodes):
    if graph.partition == "none":
        return set()
    end = minute_of(run.partition) + 60 * int(graph.partition[0])
    return {
        name
        for name, record in nodes.items()
        if record and (record.last.started if record.last else record.ended or end) < end
    }


def _rewired(was, graph):
    """The nodes that have left, or wait for something else now."""
    now = {node.name: (node.upstreams, node.inputs) for node in graph.nodes}
    return {node.name for node in was.nodes if now.get(node.name) != (node.upstreams, node.inputs)}
