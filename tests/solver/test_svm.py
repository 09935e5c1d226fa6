import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
from scipy.linalg import block_diag
from sklearn.svm import SVC

from dakm import cancel
from dakm.solver import Effort, RowReader, Rows, Solver
from tests.oracles import dual_objective, gaussian, svc, svm_bounds, views


def cached(kernels, budget):
    return Rows([RowReader(K.diagonal(), lambda row, out, K=K: np.copyto(out, K[row])) for K in kernels], budget=budget)


def solved(rows, y, cost, block=None, **effort):
    solver = Solver(rows, Effort(**{"tol": 1e-5, **effort}), block)
    solver.set_linear(y)
    solver.set_bounds(*svm_bounds(y, cost * np.ones(len(y))))
    solver.solve()
    return solver


def problem(seed, m, n=1, **more):
    X, y = views(seed, m, n, **more)
    return [gaussian(x) for x in X], np.where(y == 0, 1.0, -1.0)


@pytest.mark.parametrize("seed", range(12))
def test_objective_matches_libsvm_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    m, C = int(rng.integers(10, 900)), 10.0 ** rng.integers(-2, 4)
    [K], y = problem(seed, m, d=int(rng.integers(3, 20)), classes=int(rng.integers(2, 10)), signal=rng.uniform(0, 2))
    weights = rng.uniform(0.2, 2, m)
    solver = solved(Rows([K]), y, C * weights)
    coef, bias = svc(K, y, C, sample_weight=weights)
    assert solver.converged
    assert dual_objective(K, solver.coef[0]) == pytest.approx(dual_objective(K, coef), rel=1e-5)
    assert abs(solver.coef.sum()) < 1e-8 * C * m
    assert (solver.coef[0] * y >= 0).all()
    assert (solver.coef[0] * y <= C * weights).all()
    np.testing.assert_allclose(solver.scores(np.arange(m)), K @ coef + bias, atol=2e-3)


@pytest.mark.parametrize("name", ["hog", "siftint"])
@pytest.mark.parametrize("C", [0.1, 100])
def test_objective_matches_libsvm_on_flowers(data_dir, name, C):
    K = np.load(data_dir / "flower102/kernels.npz")[name]
    y = np.where(np.loadtxt(data_dir / "flower102/labels.csv", skiprows=1) % 7 == 0, 1.0, -1.0)
    found = dual_objective(K, solved(Rows([K]), y, C, tol=1e-4).coef[0])
    assert found == pytest.approx(dual_objective(K, svc(K, y, C)[0]), rel=1e-5)


@pytest.mark.parametrize(("blocks", "C"), [(2, 0.01), (3, 1), (4, 100)])
def test_blocks_match_libsvm_on_the_dense_augmented_matrix(blocks, C):
    kernels, y = problem(blocks, 300, blocks, classes=4)
    solver = solved(Rows(kernels), y, C, np.arange(blocks))
    dense = block_diag(*kernels)
    coef, bias = svc(dense, np.tile(y, blocks), C)
    assert dual_objective(dense, solver.coef.ravel()) == pytest.approx(dual_objective(dense, coef), rel=1e-5)
    np.testing.assert_allclose(
        solver.scores(np.arange(300)), (dense @ coef + bias).reshape(blocks, -1).mean(0), atol=2e-3
    )


def test_weighted_kernels_are_their_sum():
    kernels, y = problem(0, 400, 3)
    solver = Solver(Rows(kernels), Effort(tol=1e-5))
    solver.set_weights(weights := np.array([0.5, 0.0, 3.0]))
    solver.set_linear(y)
    solver.set_bounds(*svm_bounds(y, np.ones(400)))
    solver.solve()
    K = np.tensordot(weights, np.array(kernels), 1)
    coef, bias = svc(K, y, 1)
    np.testing.assert_allclose(solver.scores(np.arange(400)), K @ coef + bias, atol=1e-3)
    np.testing.assert_allclose(solver.norms(), [coef @ one @ coef for one in kernels], rtol=1e-3)


@pytest.mark.parametrize(("budget", "memory"), [(0, 0), (50_000, 20_000), (10**9, 10**9)])
def test_any_cache_size_gives_the_same_solution(budget, memory):
    kernels, y = problem(1, 500, 2)
    expected = solved(Rows(kernels), y, 3, np.arange(2)).scores(np.arange(500))
    found = solved(cached(kernels, budget), y, 3, np.arange(2), memory=memory).scores(np.arange(500))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_warm_starts_along_c_match_cold_starts_and_become_free():
    [K], y = problem(2, 400, d=30, classes=5)
    solver, moved = solved(Rows([K]), y, 0.01), []
    for C in (0.1, 1, 10, 100, 1000, 10000):
        moved.append(solver.widen(10))
        solver.solve()
        coef, bias = svc(K, y, C)
        np.testing.assert_allclose(solver.scores(np.arange(400)), K @ coef + bias, atol=1e-3)
    assert moved[0]
    assert not moved[-1]


def test_samples_without_cost_are_left_out_and_still_scored():
    [K], y = problem(3, 400)
    inside = np.arange(400) % 4 > 0
    coef, bias = svc(K[np.ix_(inside, inside)], y[inside], 2)
    found = solved(Rows([K]), y, 2.0 * inside).scores(np.flatnonzero(~inside))
    np.testing.assert_allclose(found, K[np.ix_(~inside, inside)] @ coef + bias, atol=1e-3)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_one_class_scores_its_sign(sign):
    [K], _ = problem(4, 20)
    assert (solved(Rows([K]), np.full(20, sign), 1).scores(np.arange(20)) == sign).all()


def test_indefinite_and_zero_kernels_end():
    [K], y = problem(5, 300)
    noise = np.random.default_rng(0).normal(scale=0.05, size=K.shape)
    assert solved(Rows([K + noise + noise.T]), y, 10, tol=1e-3).converged
    assert solved(Rows([0 * K]), y, 10).converged


def test_the_cap_on_steps_is_kept():
    [K], y = problem(6, 300)
    solver = solved(Rows([K]), y, 100, max_iter=20)
    assert solver.steps == 20
    assert not solver.converged


def test_a_failed_read_is_raised():
    def read(row, out):
        raise OSError("lost")

    with pytest.raises(OSError, match="lost"):
        solved(Rows([RowReader(np.ones(10), read)], budget=0), np.resize([1.0, -1.0], 10), 1)


def test_cancelling_stops_the_compiled_loop():
    [K], y = problem(7, 1500, d=2, signal=0)
    threading.Timer(0.05, cancel.cancel, ["long job"]).start()
    with pytest.raises(CancelledError), cancel.working_for("long job"):
        solved(Rows([K]), y, 1e12, tol=1e-12, max_iter=2**40)


def test_offsets_past_two_to_the_31():
    """Rows of a 50,000² kernel of rank two, made on demand."""
    m = 50_000
    x = np.random.default_rng(0).normal(size=(m, 2)).astype(np.float32)
    x[:, 0] += 0.5 * np.sign(x[:, 0])
    rows = Rows([RowReader((x * x).sum(axis=1), lambda row, out: np.dot(x, x[row], out=out))], budget=10**8)
    cost = (np.arange(m) > m - 3000) * 10.0
    scores = solved(rows, np.sign(x[:, 0]), cost, tol=1e-3).scores(np.arange(m))
    assert (np.sign(scores) == np.sign(x[:, 0])).all()


@pytest.mark.parametrize("memory", [0, 100_000, 10**9], ids=["cramped", "tight", "ample"])
@pytest.mark.parametrize("blocks", [1, 2])
def test_a_slow_problem_on_sub_blocks_matches_libsvm(memory, blocks):
    """Overlapping classes at a large C: members come and go, and leaps meet bounds."""
    kernels, y = problem(8, 1700 // blocks, blocks, d=8, signal=0.5)
    solver = solved(Rows(kernels), y, 30, np.arange(blocks), memory=memory, tol=1e-4)
    dense = block_diag(*kernels)
    coef, _ = svc(dense, np.tile(y, blocks), 30)
    assert solver.converged
    assert dual_objective(dense, solver.coef.ravel()) == pytest.approx(dual_objective(dense, coef), rel=1e-5)
    assert abs(solver.coef.sum()) < 1e-6
    assert ((solver.coef * y >= 0) & (solver.coef * y <= 30)).all()


def test_momentum_needs_far_fewer_steps_than_libsvm_at_a_large_c():
    [K], y = problem(9, 600, d=10, signal=0.5)
    peer = SVC(kernel="precomputed", C=1000, shrinking=False).fit(K, y)
    assert solved(Rows([K]), y, 1000, tol=1e-3).steps < peer.n_iter_[0] / 2


@pytest.mark.parametrize("m", [2, 3, 15, 16, 17, 33])
def test_sizes_around_the_width_of_a_vector(m):
    [K], _ = problem(m, 40)
    K, y = K[:m, :m].copy(), np.resize([1.0, -1.0], m)
    coef, bias = svc(K, y, 5)
    np.testing.assert_allclose(solved(Rows([K]), y, 5).scores(np.arange(m)), K @ coef + bias, atol=1e-3)


@pytest.mark.parametrize("budget", [0, 10**9])
def test_kernels_blended_from_any_sources_and_blended_again(budget):
    kernels, y = problem(10, 300, 6)
    reader = RowReader(kernels[2].diagonal(), lambda row, out: np.copyto(out, kernels[2][row]))
    solver = Solver(Rows([kernels[0], kernels[1].astype(float), reader, *kernels[3:]], 1, budget), Effort(tol=1e-5))
    solver.set_linear(y)
    solver.set_bounds(*svm_bounds(y, np.ones(300)))
    for mix in ([0.5, 2, 1, 3, 1, 2], *3 * np.eye(6)[:3], [0, 1, 4, 0, 0, 0], [0, 1, 1, 1, 1, 0], [1, 1, 1, 1, 0, 5]):
        solver.set_kernels(np.array([mix], float))
        solver.set_weights(np.ones(1))
        solver.solve()
        K = np.tensordot(mix, np.array(kernels), 1)
        coef, bias = svc(K, y, 1)
        np.testing.assert_allclose(solver.scores(np.arange(300)), K @ coef + bias, atol=1e-3)


def test_a_working_set_far_smaller_than_the_free_variables_still_converges_quickly():
    [K], y = problem(11, 2000, d=30, signal=0.3)
    reads = []
    reader = RowReader(K.diagonal(), lambda row, out: reads.append(np.copyto(out, K[row])))
    solver = solved(Rows([reader], budget=0), y, 1, memory=0, tol=1e-3)
    solver.widen(10)
    solver.solve()
    assert solver.converged
    assert len(reads) < 200 * np.count_nonzero(solver.coef)


def test_rows_that_displace_each_other_give_the_same_solution_from_fewer_reads():
    [K], y = problem(11, 600, d=8, signal=0.5)

    def run(kept):
        reads = []
        reader = RowReader(K.diagonal(), lambda row, out: reads.append(row) or np.copyto(out, K[row]))
        rows = Rows([reader], budget=kept * 4 * 608)
        return solved(rows, y, 30).coef, reads, np.flatnonzero(rows.cache.address[0])

    (expected, uncached, _), (coef, reads, kept) = run(0), run(100)
    np.testing.assert_array_equal(coef, expected)
    first = list(dict.fromkeys(uncached))[:100]
    assert len(kept) == 100
    assert len(reads) < 100 + np.isin(uncached, first, invert=True).sum()
