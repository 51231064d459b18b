# A DuckDB file takes one writer at a time. In memory, each month has a database of its own.
flights:
  target: memory
  outputs:
    memory:
      type: duckdb
      path: ":memory:"
      threads: 1
