"""Timing, and Markdown tables that print as they are measured."""

import time
from collections.abc import Callable
from typing import Any


def timed(work: Callable[[], Any], patience: float = 1.0) -> tuple[float, Any]:
    """The best time of as many runs, up to five, as fit in `patience` seconds; and the last result."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < patience:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio < 10 else f"{ratio:.0f}×"
