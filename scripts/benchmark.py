"""Benchmarks, each beside its peer in the same run. They print Markdown tables.

python scripts/benchmark.py [speed] [--only CASE...]
python scripts/benchmark.py accuracy | defaults | regression | missing | large | scale | commands | interfaces
"""

import argparse
import importlib
from pathlib import Path

from data_sets import data_folder

SUITES = ("speed", "accuracy", "defaults", "regression", "missing", "large", "scale", "commands", "interfaces")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", nargs="?", choices=SUITES, default="speed")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="some of the suite's cases")
    parser.add_argument("--data", type=Path, help="the folder of real data sets (default: DAKM_DATA)")
    arguments = parser.parse_args()
    cases = importlib.import_module(f"benchmarks.{arguments.suite}").CASES
    if unknown := set(arguments.only or ()) - set(cases):
        parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(cases)}")
    for name in arguments.only or cases:
        cases[name](data_folder(arguments.data))


if __name__ == "__main__":
    main()
