import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from dakm.cli import main


class Shell:
    """Runs commands in this process. No argument in these tests holds a space."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, line):
        try:
            status = main(line.split())
        except SystemExit as stop:  # from the argument parser
            status = stop.code
        return status, *self.capsys.readouterr()

    def __call__(self, line):
        status, out, err = self.run(line)
        assert status == 0, err
        return out

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def refuses(self, line):
        """The message, having checked that it is short and that no file was left."""
        before = set(Path().iterdir())
        status, out, err = self.run(line)
        assert status in (1, 2), line
        assert not out
        assert 0 < len(err) < 1000
        assert set(Path().iterdir()) == before
        return " ".join(err.split())

    def predict(self, line):
        self(f"predict {line} -o predictions.csv")
        return pd.read_csv("predictions.csv")


@pytest.fixture
def dakm(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


@pytest.fixture
def tables(dakm):
    """60 samples with ids, as a kernel K, distances D and features F. The split `one` tests the last 15."""
    rng, y, ids = np.random.default_rng(0), np.arange(60) % 3, pd.Index([f"s{at}" for at in range(60)], name="id")
    A, B, C = (np.abs(rng.normal(size=(60, 3)) + 2.5 * np.eye(3)[y]) for _ in range(3))
    parts = np.repeat(["train", "test"], [45, 15])
    made = {
        "K": pd.DataFrame(A @ A.T, ids, ids),
        "D": pd.DataFrame(cdist(B, B), ids, ids),
        "F": pd.DataFrame(C, ids, ["u", "v", "w"]),
        "y": pd.DataFrame({"label": np.array(["ant", "bee", "cat"])[y]}, ids),
        "splits": pd.DataFrame({"one": parts, "two": parts[::-1]}, ids),
    }
    for name, table in made.items():
        table.to_csv(f"{name}.csv")
    return made


@pytest.fixture
def store(dakm, tables):
    return dakm.json(
        "build s.zarr --kernels K.csv --distances D.csv --features F.csv --labels y.csv --splits splits.csv"
    )


@pytest.fixture
def model(dakm, store):
    return dakm.json("train s.zarr -o m.dakm --split one --C 1 --cv 3")
