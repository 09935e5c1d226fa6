"""Kernels made from other kernels, tile by tile."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.errors import InputError
from dakm.kernels.lazy import KernelArray, decayed
from dakm.kernels.tiles import add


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
        if not self.mixtures:
            yield from self.base.read(which, rows, columns)
            return
        inner, mixture = MixedKernels(self.base, self.mixtures[:-1]), self.mixtures[-1]
        wanted = set(which)
        new = [at for at in sorted(wanted) if at >= len(inner)]
        weights = mixture.weights[np.array(new, int) - len(inner)].astype(np.float32)
        totals: dict[int, Floats] = {}
        for at, tile in inner.read(wanted.difference(new).union(np.flatnonzero(weights.any(axis=0))), rows, columns):
            if at in wanted:
                yield at, tile
            users = np.flatnonzero(weights[:, at]).tolist()
            term = self._logarithm(at, tile) if mixture.geometric and len(users) else tile
            for user in users:
                if fresh := user not in totals:
                    totals[user] = np.empty(term.shape, np.float32)
                add(totals[user], weights[user, at], term, fresh)
        for user, total in totals.items():
            total = decayed(np.sqrt(total, out=total), 1) if mixture.decay else total
            yield new[user], np.exp(total, out=total) if mixture.geometric else total

    def _logarithm(self, at: int, tile: Floats) -> Floats:
        if tile.min() < -1e-6 * tile.max():
            names: Sequence[str] = self.base.names
            raise InputError(
                f"{f'Kernel {names[at]!r}' if at < len(names) else 'A group of kernels'} has the negative entry "
                f"{tile.min():g}, so there is no geometric mean. Choose another weighting than 'product'."
            )
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(tile, 0))
