"""Reading chunks as files gives what zarr itself reads."""

import numpy as np
import pytest
import zarr

from dakm import Kernels
from dakm.cli import main
from dakm.errors import DamagedError
from dakm.storage.store import Store

SAMPLES = 1100


@pytest.fixture(params=[np.float32, np.float64])
def path(request, tmp_path):
    np.save(tmp_path / "view.npy", np.random.default_rng(0).normal(size=(SAMPLES, 3)).astype(request.param))
    np.save(tmp_path / "y.npy", np.arange(SAMPLES) % 2)
    files = ["--features", f"{tmp_path}/view.npy", "--labels", f"{tmp_path}/y.npy"]
    assert main(["build", f"{tmp_path}/s", *files, "--kernel", "rbf"]) == 0
    return tmp_path / "s"


def test_any_run_of_a_views_rows(path):
    view, expected = Store(str(path)).table("view").features, zarr.open_array(path / "features/view")[...]
    runs = [(0, SAMPLES), (511, 513), (512, 1024), (7, 7), (1099, 2000)]
    for start, stop in [*runs, *np.sort(np.random.default_rng(1).integers(SAMPLES, size=(20, 2)))]:
        np.testing.assert_array_equal(view[start:stop], expected[start:stop], strict=True)


def test_a_square_of_scattered_samples(path):
    source, expected = Kernels.open(path).source, zarr.open_array(path / "distances/view")[...]
    rows = np.random.default_rng(2).integers(SAMPLES, size=90)
    np.testing.assert_array_equal(source.read("view", rows, rows), expected[np.ix_(rows, rows)])


@pytest.mark.parametrize("file", ["zarr.json", "c/1/0"])
def test_a_cut_file_of_a_view_is_damage(path, file):
    (target := path / "features/view" / file).write_bytes(target.read_bytes()[:-9])
    with pytest.raises(DamagedError, match=file):
        Store(str(path)).table("view").features[:]
