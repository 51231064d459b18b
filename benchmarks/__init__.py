"""Benchmarks of swale, beside other orchestrators. `python -m benchmarks --help` lists them."""
