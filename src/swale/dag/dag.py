"""`Dag`: a graph written in Python. Workers import this, so its methods import what they need."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from swale.definition.python.builder import Builder
from swale.definition.python.declared import Policy
from swale.operators.python.cancel import CancelToken

if TYPE_CHECKING:
    from swale.dag.result import Result
    from swale.definition.graph import Graph
    from swale.operators.registry import OperatorSet


class Options(TypedDict, total=False):
    """How to run a `Dag` in this process."""

    on_failure: Policy | None
    max_parallelism: int | None
    inputs: Mapping[str, Any] | None
    partition: str | None
    params: Mapping[str, Any] | None
    operators: OperatorSet | None


class Dag(Builder):
    """A graph of functions and other nodes. Its keywords are the keys of `[graph]`."""

    def execute(self, cancel: CancelToken | None = None, **options: Unpack[Options]) -> Result:
        """Run it in this process, with no store.

        By default the first error of a node is raised, with the partial `Result` as its `result`.
        """
        from swale.dag import launch

        try:
            return launch.execute_blocking(self, launch.Request(cancel=cancel, **options))
        except Exception as error:
            launch.drop_own_frames(error)
            raise

    async def execute_async(self, cancel: CancelToken | None = None, **options: Unpack[Options]) -> Result:
        """`execute`, with `async` functions on the running loop. Cancelling the call cancels the run."""
        from swale.dag import launch

        try:
            return await launch.execute(self, launch.Request(cancel=cancel, **options))
        except Exception as error:
            launch.drop_own_frames(error)
            raise

    def graph(self, operators: OperatorSet | None = None) -> Graph:
        """The checked graph, as loading its file would give. Raises `DefinitionError` with every fault."""
        from swale.definition.python.document import durable_graph
        from swale.operators.registry import OperatorSet

        return durable_graph(self, OperatorSet.builtin() if operators is None else operators, self.file)
