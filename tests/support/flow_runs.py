"""One run on the pure scheduler, driven by hand."""

from support.flow_invariants import check_books
from swale.flow import ManualClock, ResourcePool, Scheduler, TaskGraph


class Hand:
    """Each scheduler method is called without the state, and the books are checked after it."""

    def __init__(self, *tasks, scope=None, **capacities):
        self.clock = ManualClock()
        self.scheduler = Scheduler(TaskGraph(tasks), ResourcePool(capacities), self.clock)
        self.state = self.scheduler.new_state(scope)

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            result = getattr(self.scheduler, name)(*arguments[:1], self.state, *arguments[1:], **keywords)
            check_books([self.state], self.scheduler.pool)
            return result

        return call

    def start_all(self):
        batch = self.next_batch()
        for name in batch:
            self.start(name)
        return batch

    def succeeds(self, *names, result=None):
        for name in names:
            self.start(name)
            self.finish(name, result)

    def fails(self, name):
        self.start(name)
        return self.fail(name, "broken")

    def statuses(self):
        """In the order in which the tasks were given."""
        return " ".join(self.state.statuses().values())
