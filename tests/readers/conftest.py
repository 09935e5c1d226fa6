from pathlib import Path

import numpy as np
import pytest

from dakm.readers import read_dataset


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def write():
    """write(a_csv="1,2") makes the file a.csv."""

    def write(**files):
        for name, text in files.items():
            Path(".".join(name.rsplit("_", 1))).write_bytes(text.encode())

    return write


@pytest.fixture
def build(tmp_path):
    """read_dataset with each option's arguments in one string."""

    def build(sample_groups=None, order=None, id_column=None, **options):
        lists = {option: text.split() for option, text in options.items()}
        single = {"sample_groups": sample_groups, "order": order, "id_column": id_column}
        return read_dataset(**lists, **single, scratch=tmp_path / "scratch")

    return build
