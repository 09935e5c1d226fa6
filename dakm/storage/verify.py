"""Reading every chunk of a store."""

from dataclasses import dataclass

import numpy as np

from dakm import cancel
from dakm.errors import DamagedError
from dakm.runtime import Runtime
from dakm.storage.chunks import Reader
from dakm.storage.manifest import Ref
from dakm.storage.store import Store, read_vector


@dataclass(frozen=True)
class Verdict:
    chunks: int
    faults: list[str]


def verify(store: Store, runtime: Runtime) -> Verdict:
    manifest, faults = store.manifest, []
    runtime.everywhere(store.kernels().source.probe)
    readers = [Reader(store.location, entry.ref.path) for entry in manifest.matrices.values()]
    readers += [reader for name in manifest.views for reader in store.table(name).features.readers]
    large = {entry.ref for entry in manifest.matrices.values()} | {entry.ref for entry in manifest.views.values()}
    small = [ref for ref in dict.fromkeys(manifest.refs) if ref not in large]
    items = []
    sources: list[Reader | Ref] = [*readers, *small]
    for source in sources:
        try:
            if isinstance(source, Reader):
                items += [(source, down) for down in range(source.array.cdata_shape[0])]
            else:
                read_vector(store.location, source)
        except DamagedError as error:
            faults.append(str(error))
    found = runtime.map(_verify_panel, items, "verify")
    return Verdict(
        len(small) + sum(part.chunks for part in found), faults + [fault for part in found for fault in part.faults]
    )


def _verify_panel(item: tuple[Reader, int]) -> Verdict:
    reader, down = item
    rest, faults = reader.array.cdata_shape[1:], []
    for index in np.ndindex(*rest):
        cancel.check()
        try:
            reader.chunk(down, *index)
        except DamagedError as error:
            faults.append(str(error))
    return Verdict(int(np.prod(rest)), faults)
