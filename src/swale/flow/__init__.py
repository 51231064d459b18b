"""The pure scheduler: it decides what may run next, and does nothing."""

from swale.flow.calendar import Calendar, Window
from swale.flow.clock import Clock, ManualClock, SystemClock
from swale.flow.graph import TaskGraph
from swale.flow.metrics import Event, Metrics
from swale.flow.reasons import Reason
from swale.flow.resources import ResourcePool
from swale.flow.retry import RetryPolicy
from swale.flow.scheduler import Scheduler
from swale.flow.serialize import restore, save
from swale.flow.state import RunState, TaskState
from swale.flow.status import IllegalMove, Status
from swale.flow.task import OnFailure, ResourceRequest, Task, TriggerRule
from swale.flow.validation import InvalidGraph, Problem, validate

__all__ = [
    "Calendar",
    "Clock",
    "Event",
    "IllegalMove",
    "InvalidGraph",
    "ManualClock",
    "Metrics",
    "OnFailure",
    "Problem",
    "Reason",
    "ResourcePool",
    "ResourceRequest",
    "RetryPolicy",
    "RunState",
    "Scheduler",
    "Status",
    "SystemClock",
    "Task",
    "TaskGraph",
    "TaskState",
    "TriggerRule",
    "Window",
    "restore",
    "save",
    "validate",
]
