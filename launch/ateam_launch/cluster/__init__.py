"""Where a search runs: its address, its child processes and Dask."""
