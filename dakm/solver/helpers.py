"""Cores that no other task needs, among which one problem shares out its long loops."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from typing import Any


class Helpers:
    """`threads` counts the calling one. The others start when they are first needed, and end with this object."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.threads - 1, thread_name_prefix="dakm-helper")

    def map(self, function: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
        """At most one part for each thread."""
        others = [self._pool.submit(function, part) for part in parts[1:]]
        try:
            return [function(parts[0]), *(one.result() for one in others)]
        finally:
            wait(others)  # They write into arrays that the caller may let go.
