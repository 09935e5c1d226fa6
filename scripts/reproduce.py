"""Run one of the papers' experiments: print its Markdown table, and keep the table and any figure in a folder."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from dakm import DakmError
from data_sets import data_folder
from papers.feature_spaces import figure_1
from papers.flowers import figure_2a, figure_2b, figure_2c
from papers.multiscale import multiscale
from papers.support_vectors import support_vectors
from papers.table_1 import table_1

EXPERIMENTS = {
    "table-1": lambda given: table_1(data_folder(given.data), given.output, given.samples, given.one_by_one),
    "support-vectors": lambda given: support_vectors(data_folder(given.data), given.samples),
    "figure-1": lambda given: figure_1(given.output),
    "figure-2a": lambda given: figure_2a(data_folder(given.data), given.output),
    "figure-2b": lambda given: figure_2b(data_folder(given.data), given.output),
    "figure-2c": lambda given: figure_2c(data_folder(given.data), given.output),
    "multiscale": lambda given: multiscale(data_folder(given.data)),
}
FEWEST_SAMPLES = 100


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, help="the folder of data sets, or of Oxford's files (default: $DAKM_DATA)")
    parser.add_argument("--output", type=Path, default=Path("reproduced"), help="default: %(default)s")
    parser.add_argument(
        "--samples", type=int, help="table-1 and support-vectors: use this many images, for a quick try"
    )
    parser.add_argument("--one-by-one", action="store_true", help="table-1: also time its cells as 16 separate runs")
    given = parser.parse_args(arguments)
    if given.one_by_one and given.experiment != "table-1":
        parser.error("--one-by-one is for table-1")
    if given.samples is not None and given.experiment not in ("table-1", "support-vectors"):
        parser.error("--samples is for table-1 and support-vectors")
    if given.samples is not None and given.samples < FEWEST_SAMPLES:
        parser.error(f"--samples is {given.samples}, but must be at least {FEWEST_SAMPLES}")
    try:
        given.output.mkdir(parents=True, exist_ok=True)
        text = EXPERIMENTS[given.experiment](given)
        print(text)
        (given.output / f"{given.experiment}.md").write_text(text + "\n", encoding="utf-8")
    except (DakmError, OSError) as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
