"""Bringing working kernels to the hosts whose tasks need them. Each is computed once, and from then on copied."""

import itertools
from collections.abc import Mapping
from functools import partial

import numpy as np

from dakm.arrays import Floats
from dakm.engine.scratch_files import Patch, finish, patches_of, write
from dakm.kernels.mixed import MixedKernels, Mixture
from dakm.kernels.sources import TILE
from dakm.runtime import Runtime
from dakm.runtime.hosts import Host
from dakm.runtime.scratch import REMEDY, Scratch, require_disk

# The most bytes that one task computes or copies.
PIECE = 2**27
Takers = dict[str, list[Host]]
"""For each file, the hosts that lack it."""


def supply(
    mixed: MixedKernels, weights: Mapping[str, Floats], takers: Takers, hosts: list[Host], runtime: Runtime
) -> bool:
    """Give the takers the files, whose kernels are sums of `mixed` under `weights`. False if a host was lost."""
    m, store = len(mixed.base), partial(write, runtime.scratch)
    wanted = {host.name: [name for name in takers if host in takers[name]] for host in hosts}
    for host in hosts:
        begun = sum(size for name, size in host.files.items() if name.endswith(".partial"))
        require_disk(host.folder, 4 * m * (m + 2) * len(wanted[host.name]), REMEDY, host.free + begun)
    holders = {name: [host for host in hosts if name in host.files] for name in takers}
    new = {name: takers[name] for name in takers if not holders[name]}
    tiles = 4 * min(m, TILE) ** 2 * max(len(new), 1)
    budget = min(runtime.task_memory // (4 if len(hosts) == 1 else 8), PIECE)  # Pieces wait in memory to be sent.
    runtime.require_memory(3 * tiles, f"Writing {len(new)} working kernels")
    strip = max(1, budget // tiles)
    # Only patches of one layout may meet in a file, and an earlier attempt may have had another.
    partials = {name: f"{name}.{strip if name in new else 'copy'}.partial" for name in takers}

    words = max(budget, tiles) // 4
    copies = [
        (host, (name, partials[name], start, words, [one.name for one in takers[name]]), takers[name])
        for name in takers.keys() - new.keys()
        for host, start in zip(itertools.cycle(holders[name]), range(0, holders[name][0].files[name] // 4, words))
    ]
    if not runtime.relay(partial(_read, runtime.scratch), store, copies, "copy"):
        return False
    if new:
        sums = mixed.extended(Mixture(np.array([weights[name] for name in new])))
        files = {at: (partials[name], [host.name for host in new[name]]) for at, name in enumerate(new, len(mixed))}
        panels, everyone = (
            mixed.base.panels(mixed.base.rows),
            [host for host in hosts if new.keys() & wanted[host.name]],
        )
        pieces = itertools.product(panels, enumerate(panels[at : at + strip] for at in range(0, len(panels), strip)))
        turns = itertools.cycle(host for at in range(runtime.slots) for host in hosts if at < host.slots)
        routes = [(host, piece, everyone) for host, piece in zip(turns, pieces, strict=False)]
        if not runtime.relay(partial(_compute, sums, files), store, routes, "represent"):
            return False
    names = [{partials[name]: name for name in wanted[host.name]} for host in hosts]
    return len(runtime.map_on(hosts, partial(finish, runtime.scratch), names, "represent", patient=True)) == len(hosts)


def _compute(
    sums: MixedKernels, files: dict[int, tuple[str, list[str]]], piece: tuple[slice, tuple[int, list[slice]]]
) -> dict[str, list[Patch]]:
    """Compute some rows and a strip of columns of every kernel, in one pass. Returns the patches for each host."""
    rows, (strip, panels) = piece
    left, parcels = panels[0].start, dict[str, list[Patch]]()
    values = {at: np.empty((rows.stop - rows.start, panels[-1].stop - left), np.float32) for at in files}
    for columns in panels:
        for at, tile in sums.read(files, rows, columns):
            values[at][:, columns.start - left : columns.stop - left] = tile
    for at, (file, hosts) in files.items():
        patches = patches_of(file, len(sums.base), rows.start, left, strip, values[at])
        parcels |= {host: parcels.get(host, []) + patches for host in hosts}
    return parcels


def _read(scratch: Scratch, piece: tuple[str, str, int, int, list[str]]) -> dict[str, list[Patch]]:
    name, copy, start, count, hosts = piece
    words = np.fromfile(scratch.own(name), np.uint32, count, offset=4 * start)
    return dict.fromkeys(hosts, [Patch(copy, start, len(words), words[None])])  # noqa: RUF024
