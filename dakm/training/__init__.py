"""The method's eight steps as Dask graphs, the same on threads, processes and clusters."""
