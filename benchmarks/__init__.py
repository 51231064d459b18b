"""Benchmarks of swale, beside other orchestrators. `python -m benchmarks --help` lists them."""

import os
import sys

# The tests' `support` package has the servers, the latency proxy and the flights example's driver.
sys.path.append(os.path.join(os.path.dirname(os.path.dirname(__file__)), "tests"))
