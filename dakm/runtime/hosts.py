"""Hosts, each with files of its own in scratch, and which of them is given which task."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Host:
    """The workers of one machine that share a scratch folder, as they were when they were asked."""

    name: str
    folder: Path
    files: dict[str, int]  # with their sizes
    free: int  # bytes
    slots: int = 0
    workers: tuple[str, ...] = ()


def deal(needs: Sequence[frozenset[str]], hosts: Sequence[Host]) -> list[Host]:
    """Choose a host for each task, given the files that it needs, so that all are busy and few files are copied."""
    slots = sum(host.slots for host in hosts)
    room = Counter({host.name: max(host.slots, math.ceil(len(needs) * host.slots / slots)) for host in hosts})
    has = {host.name: set(host.files) for host in hosts}
    chosen: dict[int, Host] = {}
    # Hosts first get what they hold. Tasks with the same needs are neighbours, so the rest is dealt in runs.
    for may_copy in (False, True):
        for at, need in enumerate(needs):
            if at in chosen:
                continue
            free = (host for host in hosts if room[host.name])
            host = min(free, key=lambda host: (len(need - has[host.name]), -room[host.name]))
            if may_copy or need <= has[host.name]:
                chosen[at] = host
                room[host.name] -= 1
                has[host.name] |= need
    return [chosen[at] for at in range(len(needs))]
