import csv

import pandas as pd
import pytest

from dakm.storage.tables import write_csv


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_become_text_and_numbers_stay(tmp_path, dtype):
    changed = {"=1+1": "'=1+1", "@a": "'@a", "-1+1": "'-1+1", " +a": "' +a", "a;=b": "a;'=b", "a\n=b": "a\n'=b"}
    cells = changed | {text: text for text in ("-1", "+2.5e3", "a-b", "007", 'say "a", b', "é")}
    write_csv(pd.DataFrame({"=name": pd.Series(list(cells), dtype=dtype), "number": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["'=name", "number"], *([text, "-1.5"] for text in cells.values())]
