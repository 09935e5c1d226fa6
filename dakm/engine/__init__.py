"""Where kernels lie while a job runs: in memory, in scratch or in a store. It knows nothing of SVMs."""
