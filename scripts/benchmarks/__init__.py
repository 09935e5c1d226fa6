"""The suites of scripts/benchmark.py. Each module has a table CASES of functions that take the data folder."""
