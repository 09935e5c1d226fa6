import subprocess
import sys

import numpy as np

from dakm.cli import main
from tests.oracles import views

PROGRAM = """
import sys
from dakm.cli import main
for command in ("info m.dakm", "info s.zarr", "evaluate m.dakm s.zarr", "predict m.dakm s.zarr -o p.csv"):
    assert main(command.split()) == 0
print(*sys.modules)
"""


def test_using_a_model_imports_no_slow_library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [X], y = views(0, 90, 1, classes=3)
    np.save("x.npy", X), np.save("y.npy", y), np.save("s.npy", np.repeat(["train", "test"], [60, 30]))
    assert main(["build", "s.zarr", "--features", "x.npy", "--labels", "y.npy", "--splits", "s.npy"]) == 0
    assert main(["train", "s.zarr", "-o", "m.dakm"]) == main(["evaluate", "m.dakm", "s.zarr"]) == 0
    modules = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).splitlines()[-1].split()
    assert "dakm.model.prediction" in modules
    assert not {"sklearn", "pandas", "scipy.sparse", "scipy.special", "scipy.linalg", "distributed"} & set(modules)
