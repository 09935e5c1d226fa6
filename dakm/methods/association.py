"""Which columns follow the targets when each is taken alone (sure independence screening; Fan and Lv 2008)."""

import numpy as np

from dakm.arrays import Floats, Indices, ratio


def explained_alone(features: Floats, y: Floats) -> Floats:
    """For each column, the sum of squares of y (m, targets) that a parabola in it explains."""
    y, x = y - y.mean(axis=0), features - features.mean(axis=0)
    squares = x * x
    second, third, fourth = squares.sum(axis=0), _products(squares, x), _products(squares, squares)
    # The bend is what is left of x² beside 1 and x. A column of two values has none, but for rounding.
    slope = ratio(third, second)
    bend = fourth - second**2 / len(x) - slope * third
    along, across = y.T @ x, y.T @ squares
    curved = ratio(((across - slope * along) ** 2).sum(axis=0), bend * (bend > 1e-4 * fourth))
    return ratio((along**2).sum(axis=0), second) + curved


def leading_columns(features: Floats, y: Floats, count: int) -> tuple[Indices, Floats]:
    """The best `count` columns, with weights for squared distances: how far each is ahead of the rest, per variance."""
    explained = explained_alone(features, y)
    order = np.argsort(-explained, kind="stable")
    best, rest = order[:count], explained[order[count:]].max(initial=0)
    return best, ratio(explained[best] - rest, features[:, best].var(axis=0))


def _products(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)
