from collections import Counter

import numpy as np

from dakm.engine.measuring import measure
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.mixed import MixedKernels
from dakm.kernels.sources import ArraySource
from dakm.runtime import open_runtime
from tests.oracles import cosine, gaussian, views


def test_each_tile_is_read_at_most_once_even_when_it_serves_several_widths():
    reads = Counter()

    class Counting(ArraySource):
        def read(self, name, rows, columns):
            reads[name, frozenset([rows[0], columns[0]])] += 1
            return super().read(name, rows, columns)

    [A, B] = (gaussian(x) for x in views(0, 1100, 2)[0])
    kinds = [Kernel("a", "a"), Kernel("wide", "b", 1.0, 1.0), Kernel("narrow", "b", 1.0, 2.0)]
    kernels = KernelArray(Counting({"a": A, "b": -np.log(B)}), kinds)
    with open_runtime(1) as runtime:
        sums = measure(MixedKernels(kernels), range(3), np.zeros((1100, 0), np.float32), runtime)
    assert list(reads.values()) == [1] * 12
    exact = [K.astype(float) for K in (A, B, B * B)]
    np.testing.assert_allclose(sums.alignment(False), [[cosine(P, Q) for P in exact] for Q in exact], atol=1e-6)
