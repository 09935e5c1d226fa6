"""The signals that end a command, which must not end it before it has cleared up."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def _existing(*names: str) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


# A terminal sends these to every process of a command.
FROM_TERMINAL = _existing("SIGINT", "SIGHUP", "SIGQUIT")
# Batch systems send the last four when a job's time is nearly up.
ENDING = _existing("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK", "SIGXCPU", "SIGALRM", "SIGUSR1", "SIGUSR2")


@contextmanager
def _handling(numbers: Sequence[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Treat the first ending signal like Ctrl-C. One that is ignored, as under nohup, or handled stays so."""
    caught: list[int] = []

    def stop(number: int, frame: Any) -> None:
        caught.append(number)
        if len(caught) == 1:  # A closing terminal sends two, and the second would cut the clearing up short.
            raise KeyboardInterrupt

    with _handling([number for number in ENDING if signal.getsignal(number) == signal.SIG_DFL], stop):
        yield


@contextmanager
def shielded() -> Iterator[None]:
    """Hold back signals until the block ends, and a terminal's for good from the threads and processes that it starts.

    Workers that got them would die noisily and be restarted.
    """
    caught: list[int] = []
    handled = [number for number in (signal.SIGINT, *ENDING) if callable(signal.getsignal(number))]
    try:
        with _handling(handled, lambda number, _: caught.append(number)), _masked():
            yield
    finally:
        if caught:
            signal.raise_signal(caught[0])


@contextmanager
def _masked() -> Iterator[None]:
    if os.name != "posix" or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, FROM_TERMINAL)
    try:
        resource_tracker.ensure_running()  # Starting this helper lifts the mask of Ctrl-C.
        signal.pthread_sigmask(signal.SIG_BLOCK, FROM_TERMINAL)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
