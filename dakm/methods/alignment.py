"""Alignment, polarization and normalisation, all from sums that one pass over the tiles collects.

H is the centring matrix. No centred copy is made: ⟨HAH, HBH⟩ = ⟨A, B⟩ − (2/m) (A1)ᵀ(B1) + (1ᵀA1)(1ᵀB1)/m².
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from dakm.arrays import Floats, ratio
from dakm.compiled.lanes import aligned, padded
from dakm.methods.row_sums import SMALL, RowSums, sum_rows

# Entries of all kernels that are worked on at a time, so that they stay in cache.
CHUNK = 2**17
# A spread below this share of the kernel's level is float32's rounding.
CONSTANT = 1e-6


@dataclass(frozen=True)
class Sums:
    """Sums over n kernels on m samples, each less a constant `shift` near its mean, so that little cancels."""

    shift: Floats  # (n,)
    counts: Floats  # (m,) entries of each row that are in the sums so far
    diagonal_seen: Floats  # (m,) 1 where the diagonal entry is among them
    mass: Floats  # (q,) Σ v_i v_j over those entries, which is 0 in the end
    products: Floats  # (n, n) ⟨K_p, K_q⟩
    rows: Floats  # (n, m) K 1
    diagonal: Floats  # (n, m)
    forms: Floats  # (n, q) vᵀKv for each column v of the pass's vectors, which sum to zero

    @classmethod
    def zeros(cls, shift: Floats, m: int, q: int) -> "Sums":
        n = len(shift)
        return cls(
            shift,
            np.zeros(m),
            np.zeros(m),
            np.zeros(q),
            np.zeros((n, n)),
            np.zeros((n, m)),
            np.zeros((n, m)),
            np.zeros((n, q)),
        )

    def add_tile(self, tiles: Sequence[Floats], rows: slice, columns: slice, vectors: Floats) -> None:
        """Count one tile of every kernel, and its mirror image. `vectors` is (m, q) float32."""
        n, (height, width) = len(tiles), tiles[0].shape
        copies = 1 if rows == columns else 2
        self.counts[rows] += width
        self.counts[columns] += height * (copies - 1)
        self.mass[:] += copies * vectors[rows].sum(axis=0, dtype=float) * vectors[columns].sum(axis=0, dtype=float)
        self.diagonal_seen[rows] += copies == 1
        # The shifted rows are kept only for their product with the vectors.
        step = min(height, max(8, CHUNK // (n * width))) if vectors.shape[1] else height
        chunk = aligned((step if vectors.shape[1] else 1, n, padded(width)), np.float32)
        starts, strides = np.array([(tile.ctypes.data, tile.strides[0]) for tile in tiles]).T.copy()
        units, down, diagonal = np.zeros((3, height, n))
        across, products = aligned((n, padded(width)), np.float32), np.zeros((n, n))
        for start in range(0, height, step):
            here = slice(start, start + step)
            found = RowSums(chunk, units[here], down[here], across, diagonal[here], products)
            sum_rows(starts + start * strides, strides, width, self.shift, start if copies == 1 else -1, found)
            if vectors.shape[1]:
                flat = chunk[: height - start].reshape(-1, padded(width))[:, :width]
                applied = (flat @ vectors[columns]).reshape(*found.units.shape, -1) * found.units[:, :, None]
                self.forms[:] += copies * np.einsum("rnq,rq->nq", applied, vectors[rows][here])
        self.products[:] += copies * (products + np.tril(products, -1).T)
        self.rows[:, rows] += (down + diagonal).T
        if copies == 1:
            self.diagonal[:, rows] = diagonal.T
            self.products[:] += diagonal.T @ diagonal
            self.forms[:] += diagonal.T @ vectors[rows].astype(np.float64) ** 2
        else:
            self.rows[:, columns] += across[:, :width].astype(np.float64) / SMALL

    def shifted(self, shift: Floats) -> "Sums":
        """The same entries, less another constant."""
        change = self.shift - shift
        cross = np.outer(change, self.rows.sum(axis=1))
        return replace(
            self,
            shift=shift,
            products=self.products + cross + cross.T + self.counts.sum() * np.outer(change, change),
            rows=self.rows + np.outer(change, self.counts),
            diagonal=self.diagonal + np.outer(change, self.diagonal_seen),
            forms=self.forms + np.outer(change, self.mass),
        )

    def merged(self, *others: "Sums") -> "Sums":
        """The sums over the tiles of all. Each may have its own shift."""
        total = self
        for other in others:
            other = other.shifted(self.shift)
            parts = [part.name for part in fields(self) if part.name != "shift"]
            total = replace(total, **{part: getattr(total, part) + getattr(other, part) for part in parts})
        return total

    @property
    def m(self) -> int:
        return self.rows.shape[1]

    @cached_property
    def means(self) -> Floats:
        return self.rows.sum(axis=1) / self.m**2 + self.shift

    @cached_property
    def diagonals(self) -> Floats:
        return self.diagonal + self.shift[:, None]

    @cached_property
    def centred_products(self) -> Floats:
        """⟨HK_pH, HK_qH⟩, (n, n)."""
        totals = self.rows.sum(axis=1)
        return self.products - 2 / self.m * self.rows @ self.rows.T + np.outer(totals, totals) / self.m**2

    def alignment(self, centred: bool) -> Floats:
        """The cosines between the kernels, (n, n). Centred, a constant kernel aligns with nothing."""
        products = self.centred_products if centred else self.shifted(np.zeros(len(self.shift))).products
        squares = np.maximum(products.diagonal(), 0)
        if centred:
            squares = squares * (spreads(self.diagonals, self.means) > 0)
        return np.clip(ratio(products, np.sqrt(np.outer(squares, squares))), -1, 1)

    def forms_off_diagonal(self, vectors: Floats) -> Floats:
        """vᵀKv with the diagonal of K replaced by the mean of the other entries, so that it counts for nothing."""
        others = (self.rows.sum(axis=1) - self.diagonal.sum(axis=1)) / max(self.m * (self.m - 1), 1)
        return self.forms - (self.diagonal - others[:, None]) @ vectors.astype(np.float64) ** 2


def spreads(diagonals: Floats, means: Floats) -> Floats:
    """mean(diag K) − mean(K), the variance of the samples in the kernel's feature space; 0 for a constant kernel."""
    spread = diagonals.mean(axis=1, dtype=np.float64) - means
    return np.where(spread > CONSTANT * np.abs(means), spread, 0)


def normalising_scale(diagonals: Floats, means: Floats) -> Floats:
    """What gives each kernel a spread of 1, or a constant one a mean of 1."""
    spread = spreads(diagonals, means)
    return 1 / np.where(spread > 0, spread, np.where(means > 0, means, 1))


@dataclass(frozen=True)
class Alignments:
    """What closed-form weightings know of n kernels. Y holds the centred labels."""

    with_labels: Floats  # (n,) t_k = ⟨HK_kH, YYᵀ⟩
    off_diagonal: Floats  # (n,) the same, with the diagonal counting for nothing
    products: Floats  # (n, n) M_kl = ⟨HK_kH, HK_lH⟩

    def mixed(self, weights: Floats) -> "Alignments":
        """Of weighted sums (new, n) of the kernels."""
        return Alignments(weights @ self.with_labels, weights @ self.off_diagonal, weights @ self.products @ weights.T)


def cosine_with_labels(sums: Sums, labels: Floats, centred: bool = True) -> Floats:
    """Each kernel's alignment with YYᵀ, from a pass over `labels`. The plain one needs sums without a shift."""
    label_norm = np.linalg.norm(labels.T.astype(np.float64) @ labels)
    squares = (sums.centred_products if centred else sums.products).diagonal()
    return ratio(sums.forms.sum(axis=1), np.sqrt(np.maximum(squares, 0)) * label_norm)
