"""Progress bars on standard error, and a word when Numba has to compile."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

COMPILING = "Compiling the code that this job is the first to need. That takes some seconds, and is kept."


class _FirstCompile(event.Listener):
    def __init__(self, console: Console) -> None:
        self.console, self.unsaid = console, threading.Lock()

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("dakm.")
        if ours and self.unsaid.acquire(blocking=False):
            self.console.print(COMPILING, style="dim")

    def on_end(self, ended: Any) -> None:
        pass


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields the callback that a runtime reports to. Bars show on a terminal only, and vanish at the end."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description:<10}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    shown = console.is_terminal or console.is_jupyter
    bars = Progress(*columns, console=console, transient=True, disable=not shown, redirect_stdout=False)
    tasks: dict[str, Any] = {}

    def report(label: str, done: int, total: int) -> None:
        if label not in tasks:
            tasks[label] = bars.add_task(label)
        bars.update(tasks[label], completed=done, total=total)

    with bars if shown else nullcontext(), event.install_listener("numba:compile", _FirstCompile(console)):
        yield report
