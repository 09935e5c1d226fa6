import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dakm.engine.buffers import Buffer, shared_buffer
from dakm.runtime import open_runtime


def test_a_thread_gets_its_own_memory_again_if_that_suits_the_task():
    buffer = Buffer()
    first = buffer.take(4000, 1000, np.float32)
    assert first.shape == (1000,)
    assert np.shares_memory(first, buffer.take(4000, 10, np.uint8))
    with ThreadPoolExecutor(1) as other:
        assert not np.shares_memory(first, other.submit(buffer.take, 4000, 10, np.uint8).result())
    assert not np.shares_memory(first, within_a_smaller_budget := buffer.take(100, 10, np.uint8))
    assert not np.shares_memory(within_a_smaller_budget, buffer.take(100, 11, np.uint8))


def test_the_memory_goes_with_the_last_graph_that_uses_it():
    with open_runtime(1) as runtime:
        buffer = shared_buffer(runtime)
        assert shared_buffer(runtime) is buffer
        memory = weakref.ref(buffer.take(100, 10, np.uint8).base)
        assert memory() is not None
        del buffer
        assert memory() is None
