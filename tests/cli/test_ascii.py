import io
import sys
from pathlib import Path

import pandas as pd

from dakm.cli import COMMANDS, main


def test_no_command_raises_on_an_ascii_terminal(dakm, tables, monkeypatch):
    def shown(line):
        with monkeypatch.context() as patch:
            for name in ("stdout", "stderr"):
                patch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
            assert main(line.split()) == 0
            return sys.stdout.buffer.getvalue().decode("ascii")

    pd.read_csv("y.csv").replace("ant", "émeu").to_csv("y.csv", index=False)
    Path("grid.toml").write_text('store = "s.zarr"\nC = 1\ncv = 3')
    for command in ("", *(command.__name__.replace("_", "-") for command in COMMANDS)):
        assert "Usage" in shown(f"{command} --help")
    assert r"\xe9meu" in shown("build s.zarr --kernels K.csv --features λ=F.csv --labels y.csv --splits splits.csv")
    for line in ("train s.zarr -o é.dakm --split one --C 1 --cv 3", "evaluate é.dakm s.zarr", "info é.dakm"):
        assert shown(line)
    assert "+-" in shown("sweep grid.toml -o out")
