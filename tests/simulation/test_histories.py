import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from simulation.seeds import fail_each_commit, play

EVENTS = [
    "alerts",
    "backfills completed",
    "firings",
    "inputs from other runs",
    "members",
    "misses",
    "requests",
    "runs cancelled",
    "runs expired",
    "runs failed",
    "runs started by inputs",
    "successes rerun",
    "takeovers",
    "views compared",
]


@pytest.mark.parametrize("first", range(0, 300, 75))
def test_random_histories_keep_every_promise(first):
    seen = sum((play(seed).oracle.seen for seed in range(first, first + 75)), Counter())
    assert [event for event in EVENTS if not seen[event]] == []


@pytest.mark.parametrize("seed", [2, 3])
def test_every_promise_is_kept_whichever_commit_fails_and_however(seed):
    assert fail_each_commit(seed, steps=60) >= 15


def test_a_seed_replays_exactly_in_processes_that_hash_differently():
    program = (
        "from simulation.seeds import play; print([play(seed).digest.hexdigest() for seed in range(12)])"
    )
    digests = [play(seed).digest.hexdigest() for seed in range(12)]
    assert len(set(digests)) == 12
    for hash_seed in "12":
        environ = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": str(Path(__file__).parents[1])}
        assert (
            subprocess.check_output([sys.executable, "-c", program], env=environ, text=True) == f"{digests}\n"
        )
