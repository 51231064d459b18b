"""Running a pool's attempts on a Dask cluster."""
