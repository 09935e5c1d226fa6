"""From a sweep's description to its runs and splits. Whatever can be refused is refused here, before any work."""

import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from dakm.digest import digest
from dakm.errors import InputError
from dakm.storage.store import Split, Store
from dakm.sweep.file import DECIMAL_COMMA, known_keys, read_toml
from dakm.sweep.folder import Index
from dakm.sweep.parameters import NEEDS, PARAMETERS, Resolver
from dakm.sweep.results import Run
from dakm.tasks import Multilabel, Regression, Task

MOST_RUNS = 10_000
METRICS: dict[type[Task], str] = {Multilabel: "map", Regression: "r2"}
LIBRARIES = ("dakm", "numpy", "scipy", "scikit-learn", "numba", "dask", "zarr")


@dataclass(frozen=True)
class Plan:
    store: Store
    resolver: Resolver
    index: Index
    split: Callable[[str | None], Split]  # by a name in the index


def make_plan(sweep: str | os.PathLike[str] | Mapping[str, Any]) -> Plan:
    if isinstance(sweep, Mapping):
        origin, base, given = "The sweep", Path(), sweep
    else:
        origin, base, given = str(sweep), Path(sweep).parent, read_toml(sweep)
    with _blaming(origin):
        shared = known_keys(given, ("store", "splits", "run", *PARAMETERS))
        location, splits = shared.pop("store", None), shared.pop("splits", None)
        tables = _axis("run", shared.pop("run", {}))
        if not all(isinstance(table, Mapping) for table in tables):
            raise InputError("run must be a table of parameters, under a line [[run]].")
    places = [f"{origin}, run {at}" if table else origin for at, table in enumerate(tables, 1)]
    for at, place in enumerate(places):
        with _blaming(place):
            tables[at] = known_keys(tables[at], PARAMETERS)
    with _blaming(origin):
        store = _open_store(location, base)
        names, resolver = _splits(splits, store), Resolver(store)

    found: dict[str, dict[str, Any]] = {}
    for place, table in zip(places, tables, strict=True):
        with _blaming(place):
            resolved = [resolver.resolve(one) for one in _combinations(shared | table, MOST_RUNS - len(found))]
            _refuse_unused(table, resolved)
        found |= {digest(parameters): parameters for parameters in resolved}
    with _blaming(origin):
        _refuse_unused(shared, list(found.values()))
    return plan_of(store, resolver, names, store.split, _named(found))


def plan_of(
    store: Store, resolver: Resolver, splits: list[str | None], split: Callable[[str | None], Split], runs: list[Run]
) -> Plan:
    versions, metric = {name: version(name) for name in LIBRARIES}, METRICS.get(resolver.task, "accuracy")
    return Plan(store, resolver, Index(store.location, store.fingerprint, versions, metric, splits, runs), split)


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        comma = re.search(r" is \[?'\s*l?\d+,\d|C is \[(.*, )?0, \d", str(error))
        raise type(error)(f"{place}: {error}{f' {DECIMAL_COMMA}' if comma else ''}") from None


def _open_store(location: Any, base: Path) -> Store:
    if not isinstance(location, str | os.PathLike) or not (location := os.fspath(location).strip()):
        raise InputError('expected one store at the top, such as store = "flowers.zarr".')
    return Store(location if "://" in location else base / Path(location).expanduser())


def _splits(given: Any, store: Store) -> list[str | None]:
    names = list(store.manifest.splits)
    if given is None:
        return [*names] or [None]
    chosen = []
    for item in map(str, _axis("splits", given)):
        alike = [name for name in names if name.strip().casefold() == item.strip().casefold()]
        chosen.append(store.split(alike[0] if len(alike) == 1 else item).name)
    return list(dict.fromkeys(chosen))


def _axis(name: str, value: Any) -> list[Any]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    values = list(value) if isinstance(value, list | tuple | range) else [value]
    if not values:
        raise InputError(f"{name} is an empty list, which leaves nothing to run. Give a value, or leave it out.")
    return values


def _combinations(table: dict[str, Any], most: int) -> list[dict[str, Any]]:
    axes = [[value] if name == "C" else _axis(name, value) for name, value in table.items()]
    if (count := math.prod(map(len, axes))) > most:
        raise InputError(f"its lists make {count:,} combinations, and a sweep's limit is {MOST_RUNS:,} runs.")
    return [dict(zip(table, values, strict=True)) for values in itertools.product(*axes)]


def _refuse_unused(table: dict[str, Any], runs: list[dict[str, Any]]) -> None:
    """Some runs may have no use for a key. If none has, it is a mistake."""
    for name, needed in NEEDS.items():
        harmless = name == "within" and table.get(name) == "average"
        if name in table and not harmless and not any(name in run for run in runs):
            raise InputError(f"{name} would have no effect, as it needs {needed}. Add that, or leave {name} out.")


def _named(found: dict[str, dict[str, Any]]) -> list[Run]:
    """A run is named by its method and by the parameters in which the sweep's runs differ."""
    runs = found.values()
    varying = [name for name in PARAMETERS[1:] if len({digest(run[name]) for run in runs if name in run}) > 1]
    names = [
        " ".join([run["method"], *(f"{name}={_short(run[name])}" for name in varying if name in run)]) for run in runs
    ]
    counts = Counter(names)
    return [
        Run(name if counts[name] == 1 else f"{name} #{key[:6]}", parameters)
        for name, (key, parameters) in zip(names, found.items(), strict=True)
    ]


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return "+".join(name if isinstance(part, list) else f"{name}:{part:g}" for name, part in value.items())[:40]
    if isinstance(value, list):
        return "/".join(map(_short, value)) if len(value) < 4 else f"{value[0]:g}..{value[-1]:g}"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
