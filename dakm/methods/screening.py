"""Which kernels are related to the labels at all: a test on the unbiased HSIC (Székely and Rizzo's U-centring)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from dakm.arrays import Floats, Mask, ratio
from dakm.methods.alignment import Sums
from dakm.methods.ridge import Ridge

MIN_SAMPLES = 50
CUT = 4.0
# The chance that a kernel of noise passes on some class.
FALSE_PASS = 1e-3
# Ridge penalties for a kernel of spread 1. The last is small enough for structure that needs the largest C.
PENALTIES = 1.0, 3e-2, 1e-3


@dataclass(frozen=True)
class Relevance:
    z: Floats  # (n,) against all labels together
    passes: Mask  # (n,)


def relevance(sums: Sums, forms: Floats, labels: Floats) -> Relevance:
    """z = A·√(m(m−3)/2), where A is the alignment of the U-centred kernel and label kernel.

    `forms` (n, classes) is yᵀKy for the centred `labels` (m, classes).
    """
    m, labels = sums.m, labels.astype(np.float64)
    squares = labels**2
    # Row sums and products of the matrices with their diagonals set to zero. Those of yyᵀ are −y², as y sums to zero.
    kernel_rows, label_rows = sums.rows - sums.diagonal, -squares.T
    kernel_totals, label_totals = kernel_rows.sum(axis=1), label_rows.sum(axis=1)

    def u_centred(product: Floats, row_product: Floats, total_product: Floats) -> Floats:
        return product - 2 / (m - 2) * row_product + total_product / ((m - 1) * (m - 2))

    kernels = u_centred(
        sums.products.diagonal() - (sums.diagonal**2).sum(axis=1), (kernel_rows**2).sum(axis=1), kernel_totals**2
    )
    # What is left of a kernel that is only a diagonal is rounding.
    kernels = np.where(kernels > 1e-12 * sums.products.diagonal(), kernels, 0)
    cross = u_centred(
        forms - sums.diagonal @ squares, kernel_rows @ label_rows.T, np.outer(kernel_totals, label_totals)
    )
    between = squares.T @ squares
    targets = u_centred((labels.T @ labels) ** 2 - between, between, np.outer(label_totals, label_totals))
    root = np.sqrt(m * (m - 3) / 2)
    z = root * ratio(cross.sum(axis=1), np.sqrt(kernels * max(targets.sum(), 0)))
    # A class of one sample has no pairs, and likewise leaves only rounding.
    class_norms = np.where(targets.diagonal() > 1e-6 * label_totals**2, targets.diagonal(), 0)
    by_class = root * ratio(cross, np.sqrt(np.outer(kernels, class_norms)))
    # Under independence z's tail is heaviest for a kernel of rank one, where it is (χ²₁ − 1)/√2.
    class_cut = (chdtri(1, FALSE_PASS / labels.shape[1]) - 1) / np.sqrt(2)
    return Relevance(z, (z > CUT) | (by_class.max(axis=1) > class_cut))


def clearly_better(gains: Floats) -> bool:
    """Whether paired gains, one per independent sample, are positive by more than three standard errors."""
    return bool(gains.mean() * np.sqrt(len(gains)) > 3 * gains.std())


def unexplained(kernel: Floats, labels: Floats) -> Floats:
    """The centred labels, less the best multiple of a ridge's leave-one-out predictions."""
    options = []
    for penalty in PENALTIES[:2]:
        predicted = Ridge.fit(kernel, labels, penalty).left_out(labels)
        options.append(labels - predicted * max(ratio(np.vdot(predicted, labels), np.vdot(predicted, predicted)), 0))
    best = min(options, key=np.linalg.norm)
    return (best - best.mean(axis=0)).astype(np.float32)


def explains(kernel: Floats, residuals: Floats, cut: float = CUT) -> bool:
    """Whether the other rows' residuals predict a row's own, by the smoothest fit or by the finest.

    Each pair of rows counts twice in the sum of the products, which doubles its variance.
    """
    centred = kernel - kernel.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    smooth = centred @ residuals - centred.diagonal()[:, None] * residuals
    fine = Ridge.fit(centred, residuals, PENALTIES[-1]).left_out(residuals)
    # Bounded, so that a few wild predictions at the edge of the data do not decide.
    size = residuals.std() or 1
    products = (np.vecdot(predicted, residuals) for predicted in (smooth, np.clip(fine, -size, size)))
    return any(each.sum() > cut * np.sqrt(2 * each @ each) for each in products)
