"""Running commands and watching what they use."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import psutil

GB = 1e9


@dataclass(frozen=True)
class Run:
    seconds: float
    client: float  # peak resident GB
    worker: float  # the same for the largest worker
    workers: int  # that were ever started
    read: float  # GB that the workers read, or else the command, from disk or page cache
    from_disk: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def _is_worker(process: psutil.Process) -> bool:
    """A worker is spawned, or is a child of the fork server."""
    parent = psutil.Process(process.ppid())
    return "spawn_main" in " ".join(process.cmdline()) or "multiprocessing.forkserver" in " ".join(parent.cmdline())


def python(*arguments: Any, env: dict[str, str] | None = None) -> Run:
    """Memory and reads are sampled ten times a second."""
    peaks: dict[int, int] = {}
    counters: dict[int, Any] = {}
    workers = set()
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, env=env)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                for one in (root := psutil.Process(process.pid), *root.children(recursive=True)):
                    peaks[one.pid] = max(peaks.get(one.pid, 0), one.memory_info().rss)
                    counters[one.pid] = one.io_counters()
                    workers |= {one.pid} if _is_worker(one) else set()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"{arguments} failed.")
        output.seek(0)
        # A parent's counters take in those of its children when they end, which would count them twice.
        readers = [counters[pid] for pid in workers or counters.keys() & {process.pid}]
        read, from_disk = (sum(getattr(one, name) for one in readers) / GB for name in ("read_chars", "read_bytes"))
        worker = max((peaks[pid] for pid in workers), default=0) / GB
        return Run(seconds, peaks.get(process.pid, 0) / GB, worker, len(workers), read, from_disk, output.read())


def dakm(*arguments: Any, env: dict[str, str] | None = None) -> Run:
    return python("-m", "dakm", *arguments, env=env)
