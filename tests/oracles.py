"""Small problems, and the slow, plain formulas that tests compare with."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.svm import SVC


def gaussian(X, Z=None, width=1.0):
    """exp(−width · D / mean D) between X and the training samples Z."""
    Z = X if Z is None else Z
    return np.exp(-width * cdist(X, Z, "sqeuclidean") / cdist(Z, Z, "sqeuclidean").mean()).astype(np.float32)


def views(seed, m=120, n=4, classes=2, d=4, signal=1.0):
    """n views of m samples, the later ones weaker, and balanced labels."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(m) % classes
    return [rng.normal(size=(classes, d))[y] * signal / (1 + 0.3 * at) + rng.normal(size=(m, d)) for at in range(n)], y


def kernel_problem(seed, m=120, new=40, **more):
    """Training kernels, their labels, test × train kernels and test labels."""
    X, y = views(seed, m + new, **more)
    return [gaussian(x[:m]) for x in X], y[:m], [gaussian(x[m:], x[:m]) for x in X], y[m:]


def spread(K):
    K = K.astype(float)
    return K.diagonal().mean() - K.mean()


def centred(K):
    H = np.eye(len(K)) - 1 / len(K)
    return H @ K @ H


def cosine(A, B):
    return (A * B).sum() / np.linalg.norm(A) / np.linalg.norm(B)


def one_vs_all(y):
    Y = np.where(y[:, None] == np.unique(y), 1.0, -1.0)
    return Y[:, 1:] if Y.shape[1] == 2 else Y


def svc(K, y, C, tol=1e-6, **fit):
    """LIBSVM's signed coefficients and bias."""
    model = SVC(kernel="precomputed", C=C, tol=tol).fit(K.astype(float), y, **fit)
    coef = np.zeros(len(y))
    coef[model.support_] = model.dual_coef_[0]
    return coef, model.intercept_[0]


def dual_objective(K, coef):
    return np.abs(coef).sum() - coef @ K.astype(float) @ coef / 2


def mkl_gap(kernels, y, beta, p, C):
    """The relative duality gap of weights with ‖β‖_p = 1, from LIBSVM's solution for them."""
    coef, _ = svc(np.tensordot(beta, np.array(kernels, float), 1), y, C)
    q = np.array([coef @ K.astype(float) @ coef for K in kernels])
    primal = np.abs(coef).sum() - beta @ q / 2
    dual = np.abs(coef).sum() - np.linalg.norm(q, np.inf if p == 1 else p / (p - 1)) / 2
    return (primal - dual) / primal


def svm_bounds(y, cost):
    """The solver's bounds for an SVM's signed coefficients."""
    return np.minimum(y * cost, 0), np.maximum(y * cost, 0)
