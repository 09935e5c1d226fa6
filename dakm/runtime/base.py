"""The graphs that dakm hands to Dask, the same for every scheduler."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from operator import getitem
from typing import Any, Self, TypeVar

import threadpoolctl
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.utils import format_bytes

from dakm import cancel
from dakm.errors import ResourceError
from dakm.runtime.scratch import Scratch

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with a step's label, the number of its tasks that are done, and their total."""

FAN_IN = 4
# Entries of matrices that take a few milliseconds to pass over: less is not worth a task of its own.
TASK_ENTRIES = 2**23

running: list[str] = []
"""The job of each task that this process is running."""


@cache
def thread_pools() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()


def _run(job: str, function: Callable[[Item], Result], item: Item) -> Result:
    running.append(job)
    try:
        with cancel.working_for(job):
            return function(item)
    finally:
        running.remove(job)


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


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
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str, entries: int | None = None
    ) -> list[Result]:
        """`entries` is how many numbers all items pass over, where that is all that they do."""
        if self._is_small(entries):
            return _run(self.job, partial(_each, function), items)
        if entries is not None and (count := -(-entries // TASK_ENTRIES)) < len(items):
            found = self.map(partial(_each, function), [items[at::count] for at in range(count)], label)
            return [found[at % count][at // count] for at in range(len(items))]
        graph, keys = self._graph(function, items, label)
        return list(self._compute(graph, keys, label)) if keys else []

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
        return self._compute(graph, keys, label)[0]

    def shuffle(
        self,
        split: Callable[[Item], Sequence[Any]],
        items: Sequence[Item],
        merge: Callable[[list[Any]], Result],
        buckets: Sequence[Any],
        label: str,
    ) -> list[Result]:
        """`split` cuts each item into one piece for each bucket, and `merge` is given [a bucket, its pieces].

        The pieces go from task to task, and never through this process.
        """
        graph, keys = self._graph(split, items, f"{label} split")
        pieces = [[(f"piece-{name}", at, bucket) for name, at in keys] for bucket in range(len(buckets))]
        for bucket, own in enumerate(pieces):
            graph |= {piece: Task(piece, getitem, TaskRef(key), bucket) for piece, key in zip(own, keys, strict=True)}
        wanted = [List(DataNode(None, one), List(*map(TaskRef, own))) for one, own in zip(buckets, pieces, strict=True)]
        merges, keys = self._graph(merge, wanted, label)
        return list(self._compute(graph | merges, keys, label))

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

    def require_scratch(self, size: int) -> None:
        self.everywhere(self.scratch.require, size)

    def everywhere(self, function: Callable[..., Any], *args: Any) -> None:
        """Call a check in every process that runs tasks, now or later, and raise the first failure."""
        function(*args)

    def _is_small(self, entries: int | None) -> bool:
        """Whether the work is done sooner in the calling thread."""
        return entries is not None and entries <= TASK_ENTRIES and not self.remote

    def _graph(self, function: Callable[[Item], Any], items: Sequence[Item], label: str) -> tuple[dict, list]:
        name = f"{label.replace(' ', '_')}-{self.job}-{next(self._graphs)}"
        # The function carries the labels and indices that all tasks need, so it is in the graph once.
        graph: dict[Any, Any] = {name: DataNode(name, function)}
        keys = [(name, at) for at in range(len(items))]
        for key, item in zip(keys, items, strict=True):
            # Unless they are marked as producers, a few tasks all go to the one worker that holds the function.
            graph[key] = Task(key, _run, self.job, TaskRef(name), item, _data_producer=True)
        return graph, keys

    def _compute(self, graph: dict, keys: list, label: str) -> Sequence[Any]:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError
