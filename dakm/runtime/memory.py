"""How much memory a process may use: what is free, within the limits of its container, its batch job and `ulimit`."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import dask
import psutil
from dask.utils import parse_bytes

# What Python and the libraries take before any work.
BASELINE = 350 * 2**20
# The addresses that a thread takes without filling them: its stack, a malloc arena and a BLAS buffer.
THREAD_ADDRESSES = 104 * 2**20
CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By a line's controller in the file of memberships: the limits' files, and the statistic of what cannot be reclaimed.
CGROUP_VERSIONS = {"": (("memory.max", "memory.high"), "anon"), "memory": (("memory.limit_in_bytes",), "total_rss")}


def local_memory(threads: int) -> int:
    """Return the bytes that this process may still use, if it starts that many threads."""
    allowed = int(0.8 * min([address_room(threads), *(limit - used for limit, used in _cgroups())]))
    if (limit := dask.config.get("dakm.memory-limit", None)) is not None:
        return min(allowed, int(0.9 * parse_bytes(limit)) - BASELINE)
    return min(allowed, int(0.8 * psutil.virtual_memory().available))


def container_limit() -> int:
    """Return the bytes that this process and its children may use together."""
    return min((limit for limit, _ in _cgroups()), default=sys.maxsize)


def address_room(threads: int) -> int:
    """Return the bytes that `ulimit -v`, `-d` and `-m` leave to this process. Mapped files count towards the first."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return sys.maxsize
    process = psutil.Process()
    used, reserved = process.memory_info(), threads * THREAD_ADDRESSES
    taken = {
        psutil.RLIMIT_AS: used.vms + reserved,
        psutil.RLIMIT_DATA: used.data + reserved // 2,
        psutil.RLIMIT_RSS: used.rss,
    }
    limits = {kind: process.rlimit(kind)[0] for kind in taken}
    return min((limit - taken[kind] for kind, limit in limits.items() if limit >= 0), default=sys.maxsize)


def _cgroups() -> Iterator[tuple[int, int]]:
    """Yield the limit and the use of each control group that limits this process."""
    return ((limit, _statistic(folder, name)) for limit, folder, name in _limited_groups(CGROUPS, MEMBERSHIP))


@cache
def _limited_groups(root: Path, membership: Path) -> list[tuple[int, Path, str]]:
    """This process's own group and each one above it, as SLURM nests them."""
    found = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in CGROUP_VERSIONS:
            continue
        (files, statistic), own = CGROUP_VERSIONS[controller], Path(name.lstrip("/"))
        for folder in (root / controller / group for group in (own, *own.parents)):
            for file in files:
                with suppress(OSError, ValueError):  # A group without a limit has no such file, or "max" in it.
                    found.append((int((folder / file).read_text()), folder, statistic))
    return [group for group in found if group[0] < 2**62]  # Version 1 writes a huge number for none.


def _statistic(folder: Path, name: str) -> int:
    try:
        return int(dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))[name])
    except (OSError, KeyError):
        return psutil.Process().memory_info().rss


def reuse_freed_memory() -> None:
    """Dask has glibc give back every array above 128 kB, and touching fresh pages takes longer than filling a tile.

    These are the thresholds that glibc reaches by itself, so a worker keeps at most 64 MiB more for each thread.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**26)
        mallopt(mmap_threshold, 2**25)
