"""Kernels made from other kernels, tile by tile."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.compiled.decay import decayed
from dakm.compiled.tiles import add
from dakm.digest import digest
from dakm.errors import InputError
from dakm.kernels.lazy import Kernel, KernelArray, Plain, Read


@dataclass(frozen=True)
class Mixture:
    """New kernels, one per row of `weights` (new, earlier): weighted sums, or weighted geometric means."""

    weights: Floats
    geometric: bool = False
    decay: bool = False  # the earlier ones are squared distances, and each sum D becomes exp(−√D)


@dataclass(frozen=True)
class MixedKernels:
    """The base kernels, numbered from 0, followed by those of each mixture in turn."""

    base: KernelArray
    mixtures: tuple[Mixture, ...] = ()

    def __len__(self) -> int:
        return len(self.base.kernels) + sum(len(mixture.weights) for mixture in self.mixtures)

    @property
    def identity(self) -> tuple[Any, ...]:
        return self.base.identity, *(
            digest(mixture.weights, mixture.geometric, mixture.decay) for mixture in self.mixtures
        )

    def extended(self, mixture: Mixture) -> "MixedKernels":
        return MixedKernels(self.base, (*self.mixtures, mixture))

    def read(self, which: Iterable[int], rows: slice, columns: slice) -> Iterator[tuple[int, Floats]]:
        """One tile of each wanted kernel, with its number, in one pass over the base kernels that they need."""
        return recipe(self.base.kernels, self.mixtures, which).tiles(self.base.reader(rows, columns))


def recipe(kernels: Sequence[Kernel], mixtures: Sequence[Mixture], which: Iterable[int]) -> "Plain | Mixing":
    """How the wanted kernels, numbered as in `MixedKernels`, come from the matrices. It serves any number of tiles."""
    return Mixing(kernels, mixtures, which) if mixtures else Plain(kernels, which)


class Mixing:
    """The last mixture's kernels, from those before it."""

    def __init__(self, kernels: Sequence[Kernel], mixtures: Sequence[Mixture], which: Iterable[int]) -> None:
        self.kernels, self.mixture, self.wanted = kernels, mixtures[-1], set(which)
        earlier = len(kernels) + sum(len(mixture.weights) for mixture in mixtures[:-1])
        self.users: dict[int, list[tuple[int, float]]] = {}  # by earlier kernel, the new ones with its weight in them
        for new in sorted(at for at in self.wanted if at >= earlier):
            weights = self.mixture.weights[new - earlier].astype(np.float32)
            for at in np.flatnonzero(weights).tolist():
                self.users.setdefault(at, []).append((new, weights[at]))
        self.inner = recipe(kernels, mixtures[:-1], {at for at in self.wanted if at < earlier} | self.users.keys())
        self.matrices: Mapping[str, Any] = self.inner.matrices

    def tiles(self, read: Read) -> Iterator[tuple[int, Floats]]:
        mixture, totals = self.mixture, dict[int, Floats]()
        for at, tile in self.inner.tiles(read):
            if at in self.wanted:
                yield at, tile
            term = self._logarithm(at, tile) if mixture.geometric and at in self.users else tile
            for user, weight in self.users.get(at, ()):
                if fresh := user not in totals:
                    totals[user] = np.empty(term.shape, np.float32)
                add(totals[user], weight, term, fresh)
        for user, total in totals.items():
            total = decayed(total, 1, root=True, out=total) if mixture.decay else total
            yield user, np.exp(total, out=total) if mixture.geometric else total

    def _logarithm(self, at: int, tile: Floats) -> Floats:
        if tile.min() < -1e-6 * tile.max():
            what = f"Kernel {self.kernels[at].name!r}" if at < len(self.kernels) else "A group of kernels"
            raise InputError(
                f"{what} has the negative entry {tile.min():g}, so there is no geometric mean. Choose another "
                "weighting than 'product'."
            )
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(tile, 0))
