"""Playing histories, each on a store of its own in memory."""

import logging
import os
import tempfile

from simulation.faults import COMMIT_FAULTS, OneFault
from simulation.history import History

# A sync costs nothing there.
RAM_DISK = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def play(seed, faults=None, show=None, **keys):
    """The history of a seed, once it has kept every promise."""
    logging.disable()
    try:
        with tempfile.TemporaryDirectory(prefix="swale-simulation-", dir=RAM_DISK) as folder:
            return History(seed, folder, faults, show).play(**keys)
    except Exception as error:
        error.add_note(f"to see it: PYTHONPATH=tests python -m simulation --show --first {seed}")
        raise
    finally:
        logging.disable(logging.NOTSET)


def fail_each_commit(seed, **keys):
    """Play a history without faults, and again for each way in which each of its commits can fail."""
    counted = OneFault()
    play(seed, counted, **keys)
    for number in range(1, counted.commits + 1):
        for fault in COMMIT_FAULTS:
            try:
                play(seed, OneFault(number, fault), **keys)
            except Exception as error:
                error.__notes__[-1] += f" --each-commit (commit {number}, {fault})"
                raise
    return counted.commits
