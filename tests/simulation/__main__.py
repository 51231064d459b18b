"""Play any number of histories: `PYTHONPATH=tests python -m simulation --seeds 20000`."""

import argparse
import sys
import time
import traceback
from collections import Counter, defaultdict

from simulation.history import STEPS
from simulation.seeds import fail_each_commit, play


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1, help="how many")
    parser.add_argument("--steps", type=int, default=STEPS, help="the length of a history before faults stop")
    parser.add_argument(
        "--each-commit", action="store_true", help="fail each commit in turn, and nothing else"
    )
    parser.add_argument("--show", action="store_true", help="print all that happens")
    asked = parser.parse_args()
    keys = {"steps": asked.steps, "show": print if asked.show else None}
    began, seen, broken = time.process_time(), Counter(), defaultdict(list)
    for seed in range(asked.first, asked.first + asked.seeds):
        try:
            if asked.each_commit:
                seen["commits failed in turn"] += fail_each_commit(seed, **keys)
            else:
                seen += play(seed, **keys).oracle.seen
        except Exception as error:
            if asked.show:
                raise
            frame = traceback.extract_tb(error.__traceback__)[-1]
            broken[frame.filename, frame.lineno].append((seed, error))
    print(f"{asked.seeds} seeds in {time.process_time() - began:.0f} s of CPU")
    print(", ".join(f"{count} {what}" for what, count in sorted(seen.items())))
    for (file, line), cases in broken.items():
        error = cases[0][1]
        print(f"\n{file}:{line}: {len(cases)} seeds, first {[seed for seed, _ in cases[:6]]}")
        print(f"  {type(error).__name__}: {str(error)[:300]}\n  {error.__notes__[-1]}")
    return bool(broken)


sys.exit(main())
