"""What one node of each operator costs in a `swale run`, four at a time."""

from collections.abc import Iterator

import swale
from benchmarks.figures import beyond
from benchmarks.graphs import from_nodes
from benchmarks.width.scene import Scene, Step


def names() -> Iterator[str]:
    """Every built-in operator."""
    return (f"operator {name}" for name in swale.OperatorSet.builtin())


def tour(scene: Scene) -> Iterator[Step]:
    """Each on the least work that it can be given."""
    bench, size = scene.bench, scene.bench.size(1500, 500)
    module = bench.file("nothing.py", "def nothing():\n    pass\n")
    params = {
        "shell": {"params.command": "true"},
        "subprocess": {"params.argv": ["true"]},
        "python": {"params.call": f"{module.stem}:nothing"},
        "http": {"params.url": scene.url},
        "object_exists": {"params.url": module.as_uri()},
    }
    for operator, given in params.items():
        taken = []
        for count in 1, 1 + size:
            graph = from_nodes(bench, {f"t{i}": {"operator": operator, **given} for i in range(count)})
            taken.append(graph.run(bench, store=scene.store.path, partition=scene.unused_day()).seconds)
            # A store refuses a second file for a graph's name while the first exists.
            graph.file.unlink()
        yield Step(f"operator {operator} in a command of one node", taken[0])
        yield Step(f"operator {operator} for each further node", beyond(taken[1], taken[0]) / size)
