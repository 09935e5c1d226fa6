"""The user's own columns, where several views may hold the same one, as gene sets share genes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices, Mask
from dakm.estimators.inputs import View, fingerprints
from dakm.kernels.tables import Table


class Columns:
    """Numbers the columns of all views. Those with one place in X, or one name and equal values, are one."""

    def __init__(self, tables: Mapping[str, Table], views: Mapping[str, View]) -> None:
        known: dict[Any, int] = {}
        self.numbers: dict[str, Indices] = {}  # by view, each column's number
        self.labels: dict[str, list[Any]] = {}  # by view, each column's name, or else its position in the user's table
        for name, table in tables.items():
            view, names = views[name], views[name].column_names or table.column_names
            places = list(range(view.width)) if view.columns is None else view.columns.tolist()
            keys: Any = places
            if view.columns is None:
                keys = zip(names, fingerprints(table.features), strict=True) if names else ((name, at) for at in places)
            self.numbers[name] = np.array([known.setdefault(key, len(known)) for key in keys])
            self.labels[name] = list(names or places)
        self.vary = np.zeros(len(known), bool)  # Shuffling any other column changes nothing.
        for name, table in tables.items():
            self.vary[self.numbers[name]] |= _varies(table.features)

    def __len__(self) -> int:
        return len(self.vary)

    def by_view(self, numbers: Indices) -> dict[str, Indices]:
        """Where each view that holds any of these columns has them."""
        wanted = np.zeros(len(self), bool)
        wanted[numbers] = True
        return {name: found for name, own in self.numbers.items() if len(found := np.flatnonzero(wanted[own]))}


def _varies(features: Features) -> Mask:
    return (features[1:] != features[:-1]).sum(axis=0) > 0
