"""The graphs that dakm hands to Dask, the same for every scheduler."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from operator import getitem
from typing import Any, Self, TypeVar

import threadpoolctl
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import tokenize
from dask.utils import format_bytes

from dakm import cancel
from dakm.errors import ResourceError
from dakm.runtime.hosts import Host
from dakm.runtime.journal import Journal
from dakm.runtime.scratch import Scratch

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with a step's label, the number of its tasks that are done, and their total."""
Arrived = Callable[[int, Any], None]
"""Called with a result's position and the result, as soon as it is there."""
Route = tuple[Host, Any, Sequence[Host]]
"""The host that works on an item, the item, and the hosts that get parcels from it."""

FAN_IN = 4
# Entries of matrices that take a few milliseconds to pass over: less is not worth a task of its own.
TASK_ENTRIES = 2**23

running: list[str] = []
"""The job of each task that this process is running."""


@cache
def thread_pools() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()


def run_task(job: str, function: Callable[[Item], Result], item: Item) -> Result:
    running.append(job)
    try:
        with cancel.working_for(job):
            return function(item)
    finally:
        running.remove(job)


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def dispatch(scratch: Scratch, pack: Callable[[Item], dict], unpack: Callable[[Any], None], item: Item) -> dict:
    """Unpack the parcel for this host at once, and return those for the others."""
    parcels = pack(item)
    if scratch.host in parcels:
        unpack(parcels.pop(scratch.host))
    return parcels


class Runtime:
    """One job's scheduler, memory, scratch folder and shared results. Leaving the context ends them all."""

    remote: bool  # tasks run in other processes, so they get paths and never matrices
    slots: int  # tasks that run at once
    task_memory: int  # bytes that one task may use
    client_memory: int  # bytes that this process may use for gathered results

    def __init__(self, progress: Progress | None) -> None:
        self.scratch = Scratch.new()
        self.job = self.scratch.job
        self._cancelled = cancel.flag_of(self.job)
        self.progress: Progress = progress or (lambda label, done, total: None)
        self.shared: dict[Hashable, Any] = {}
        self.journal = Journal()
        self._locks: dict[Hashable, Any] = defaultdict(threading.RLock)
        self._graphs = itertools.count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self._close()
        finally:
            self.shared.clear()
            self.scratch.remove()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        label: str,
        entries: int | None = None,
        resumable: bool = False,
    ) -> list[Result]:
        """`entries` is how many numbers all items pass over, where that is all that they do.

        `resumable` says that a result depends only on the pickles of the function and the item, and that the function
        does nothing else, so that the journal may stand in for it.
        """
        if self._is_small(entries):
            return run_task(self.job, partial(_each, function), items)
        if entries is not None and (count := -(-entries // TASK_ENTRIES)) < len(items):
            parts = [items[at::count] for at in range(count)]
            found = self.map(partial(_each, function), parts, label, resumable=resumable)
            return [found[at % count][at // count] for at in range(len(items))]
        return self._results(*self._graph(function, items, label), label, self._names(resumable, function, items))

    def reduce(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        merge: Callable[..., Result],
        label: str,
        entries: int | None = None,
    ) -> Result:
        """merge(*map(function, items)), as a tree, so that only a few results exist at a time."""
        if self._is_small(entries):
            return merge(*self.map(function, items, label, entries))
        graph, keys = self._graph(function, items, label)
        while len(keys) > 1:
            parts, keys = keys, []
            for start in range(0, len(parts), FAN_IN):
                keys.append(key := (parts[0][0], len(graph)))
                graph[key] = Task(key, merge, *map(TaskRef, parts[start : start + FAN_IN]))
        return self._results(graph, keys, label)[0]

    def shuffle(
        self,
        split: Callable[[Item], Sequence[Any]],
        items: Sequence[Item],
        merge: Callable[[Any], Result],
        buckets: Sequence[Any],
        label: str,
        resumable: bool = False,
    ) -> list[Result]:
        """`split` cuts each item into one piece for each bucket, and `merge` is given [a bucket, its pieces].

        The pieces go from task to task, and never through this process. `resumable` is as for `map`.
        """
        graph, keys = self._graph(split, items, f"{label} split")
        pieces = [[(f"piece-{name}", at, bucket) for name, at in keys] for bucket in range(len(buckets))]
        for bucket, own in enumerate(pieces):
            graph |= {piece: Task(piece, getitem, TaskRef(key), bucket) for piece, key in zip(own, keys, strict=True)}
        wanted: list[Any] = [
            List(DataNode(None, one), List(*map(TaskRef, own))) for one, own in zip(buckets, pieces, strict=True)
        ]
        merges, keys = self._graph(merge, wanted, label)
        return self._results(graph | merges, keys, label, self._names(resumable, (split, items, merge), buckets))

    def hosts(self) -> list[Host]:
        """Return the hosts that there are now, with their files."""
        return [replace(self.scratch.inventory(), slots=self.slots)]

    def threads_for(self, tasks: int) -> int:
        """How many threads each of that many tasks may use, so that none of their hosts' slots is idle."""
        return max(1, self.slots // tasks)

    def map_on(
        self,
        hosts: Sequence[Host] | None,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        label: str,
        arrived: Arrived | None = None,
        patient: bool = False,
        entries: int | None = None,
    ) -> dict[int, Result]:
        """Run each item on its host, in their order, and return the results by position.

        Some are lacking if a host was lost or, unless `patient`, a worker has joined. The caller deals those anew.
        """
        if self._is_small(entries):
            found = dict(enumerate(self.map(function, items, label, entries)))
            for at, result in found.items() if arrived else ():
                arrived(at, result)  # type: ignore[misc]
            return found
        graph, keys = self._graph(function, items, label)
        return self._compute(graph, keys, label, arrived, dict(zip(keys, hosts or (), strict=False)), patient)

    def relay(
        self, pack: Callable[[Any], dict], unpack: Callable[[Any], None], routes: Sequence[Route], label: str
    ) -> bool:
        """`pack` makes of an item a parcel for each of some hosts, by their names, and `unpack` is given it there.

        Returns False if a host was lost on the way.
        """
        self.map(partial(dispatch, self.scratch, pack, unpack), [item for _, item, _ in routes], label)
        return True

    def share(self, data: Any, send: bool) -> None:
        """Say that tasks will refer to `data`. It travels with them if that is asked for and it is small enough.

        Otherwise it stays in this process, and so do those tasks.
        """

    def local(self) -> AbstractContextManager["Runtime"]:
        """A runtime in this process, for work on data that only this process has."""
        return nullcontext(self)

    def lock(self, key: Hashable) -> Any:
        return self._locks[key]

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The result that `key` names, computed only for the first of a sweep's runs to ask."""
        with self.lock(key):
            if key not in self.shared:
                self.shared[key] = compute()
            return self.shared[key]

    def require_memory(self, size: int, what: str) -> None:
        if size > self.task_memory:
            raise ResourceError(
                f"{what} needs {format_bytes(size)} per task, and {format_bytes(max(self.task_memory, 0))} is left of "
                "the memory limit. Raise --memory-limit, or the limit of the container or `ulimit`, or run fewer "
                "threads per worker."
            )

    def fits(self, size: int) -> bool:
        """Whether matrices that all tasks share can be held in memory."""
        return False

    def reserve(self, size: int) -> bool:
        """Claim memory for matrices that all tasks share. False if they must go to disk."""
        return False

    def everywhere(self, function: Callable[..., Any], *args: Any) -> None:
        """Call a check in every process that runs tasks, now or later, and raise the first failure."""
        function(*args)

    def _is_small(self, entries: int | None) -> bool:
        """Whether the work is done sooner in the calling thread."""
        return entries is not None and not self.remote and entries <= TASK_ENTRIES * (1 if self.slots > 1 else 32)

    def _graph(self, function: Callable[[Item], Any], items: Sequence[Item], label: str) -> tuple[dict, list]:
        name = f"{label.replace(' ', '_')}-{self.job}-{next(self._graphs)}"
        # The function carries the labels and indices that all tasks need, so it is in the graph once.
        graph: dict[Any, Any] = {(shared := f"function-{name}"): DataNode(shared, function)}
        keys = [(name, at) for at in range(len(items))]
        for key, item in zip(keys, items, strict=True):
            # Unless they are marked as producers, a few tasks all go to the one worker that holds the function.
            graph[key] = Task(key, run_task, self.job, TaskRef(shared), item, _data_producer=True)
        return graph, keys

    def _names(self, resumable: bool, function: Any, items: Sequence[Any]) -> list[str] | None:
        if not resumable or self.journal.folder is None:
            return None
        common = tokenize(function)
        return [tokenize(common, item) for item in items]

    def _results(self, graph: dict, keys: list, label: str, names: list[str] | None = None) -> list[Any]:
        """Compute the keys, or with `names` those of them that the journal lacks."""
        found = {at: result for at, name in enumerate(names or ()) if (result := self.journal.get(name)) is not None}
        lacking = [at for at in range(len(keys)) if at not in found]
        keep = (lambda at, result: self.journal.put(names[lacking[at]], result)) if names else None
        if lacking:
            new = self._compute(graph, [keys[at] for at in lacking], label, keep, {})
            found |= {lacking[at]: result for at, result in new.items()}
        return [found[at] for at in range(len(keys))]

    def _compute(
        self, graph: dict, keys: list, label: str, arrived: Arrived | None, pins: dict[Any, Host], patient: bool = False
    ) -> dict[int, Any]:
        """Return the results of the keys by position. `pins` gives the host for those tasks that need one."""
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError
