"""The same workloads on other systems, each in its fastest configuration that records every task."""
