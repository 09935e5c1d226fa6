import dask
import numpy as np
import pytest

from dakm.engine import supply
from dakm.engine.working_kernels import materialise, open_rows, run_beside
from dakm.errors import ResourceError
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.mixed import MixedKernels
from dakm.kernels.sources import ArraySource
from dakm.runtime import open_runtime, scratch
from dakm.solver import RowReader
from tests.oracles import gaussian, views

M = 1100


@pytest.fixture
def written(tmp_path, monkeypatch):
    """A sum of two kernels, and its working kernel in scratch, written in strips of one tile."""
    monkeypatch.setattr(supply, "PIECE", 1)
    A, B = (gaussian(x) for x in views(0, M, 2)[0])
    mixed = MixedKernels(KernelArray(ArraySource({"a": A, "b": B}), [Kernel("a", "a"), Kernel("b", "b")]))
    with dask.config.set({"temporary-directory": str(tmp_path)}), open_runtime(2) as runtime:
        runtime.reserve = lambda size: False
        [working] = materialise(mixed, np.array([[1.0, 2.0]]), runtime, by_rows=False)
        run_beside(mixed, [[working]], abs, [1], "work", lambda *_: None, runtime)
        yield A + 2 * B, working, runtime


def read_back(working, memory):
    with open_rows([working], 1, M, memory, None) as rows:
        [source] = rows.sources
        if not isinstance(source, RowReader):
            return np.array(source)
        matrix = np.empty((M, M), np.float32)
        for at, row in enumerate(matrix):
            source.read(at, row)
        np.testing.assert_array_equal(source.diagonal, matrix.diagonal())
        return matrix


@pytest.mark.parametrize("memory", [2**30, 2**20], ids=["mapped", "by rows"])
def test_a_file_holds_the_sum(written, memory):
    expected, working, runtime = written
    np.testing.assert_allclose(read_back(working, memory), expected, rtol=1e-6)
    assert list(runtime.hosts()[0].files) == [working.file]


@pytest.mark.parametrize("memory", [2**30, 2**20], ids=["mapped", "by rows"])
@pytest.mark.parametrize("start", [4096 * 100, 4 * M * M, 4 * M * (M + 2)], ids=["rows", "diagonal", "checksums"])
def test_lost_bytes_are_noticed(written, memory, start):
    _, working, runtime = written
    with runtime.scratch.own(working.file).open("r+b") as file:
        file.seek(start)
        file.write(bytes(64))
    with pytest.raises(ResourceError, match="scratch file .* fails its checksum"):
        read_back(working, memory)


def test_hosts_that_share_a_folder_share_no_file(written, monkeypatch):
    _, working, runtime = written
    first = runtime.scratch.own(working.file)
    monkeypatch.setattr(scratch, "_host", lambda: "another")
    assert runtime.hosts()[0].files == {}
    assert runtime.scratch.own(working.file) != first
