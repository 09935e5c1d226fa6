"""Options that several commands share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from dakm.errors import InputError

if TYPE_CHECKING:
    from dakm.runtime import Runtime

Several = Annotated[list[str] | None, Parameter(consume_multiple=True, negative=(), json_list=False)]
Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]
Output = Annotated[Path, Parameter(name=["--output", "-o"])]


@Parameter(name="*", group="Where to run")
@dataclass(frozen=True)
class Where:
    """Threads, local processes or a cluster.

    Parameters
    ----------
    n_jobs
        Threads in this process. Default: all cores.
    workers
        Start this many local worker processes.
    memory_limit
        Per worker, or for this process if there are none, such as 2GB.
    scratch
        Folder for temporary files, on every host.
    scheduler
        Address of a running Dask scheduler.
    scheduler_file
        File that a running Dask scheduler wrote.
    wait_for_workers
        Start once the scheduler has this many workers.
    """

    n_jobs: int | None = None
    workers: Count = None
    memory_limit: str | None = None
    scratch: Path | None = None
    scheduler: str | None = None
    scheduler_file: Path | None = None
    wait_for_workers: Count = None

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Apply the settings, and make the workers' client the active one."""
        import dask

        self._check()
        settings = {
            "temporary-directory": self.scratch and str(self.scratch.absolute()),
            "dakm.memory-limit": None if self.workers else self.memory_limit,
        }
        if self.scratch:
            self.scratch.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(dask.config.set({key: value for key, value in settings.items() if value}))
            if self.workers or self.scheduler or self.scheduler_file:
                from dakm.runtime.launch import connect, local_workers

                start = (
                    local_workers(self.workers, self.memory_limit)
                    if self.workers
                    else connect(self.scheduler, self.scheduler_file)
                )
                _wait(stack.enter_context(start), self.wait_for_workers or 1)
            yield

    @contextmanager
    def runtime(self) -> Iterator["Runtime"]:
        from dakm.progress import progress_bars
        from dakm.runtime import open_runtime

        with self.cluster(), progress_bars() as progress, open_runtime(self.n_jobs, progress) as runtime:
            yield runtime

    def _check(self) -> None:
        from dask.utils import parse_bytes

        places = {
            "--n-jobs": self.n_jobs,
            "--workers": self.workers,
            "--scheduler": self.scheduler,
            "--scheduler-file": self.scheduler_file,
        }
        if len(chosen := [name for name, value in places.items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(chosen)} each say where to run. Give one of them.")
        if self.n_jobs == 0:
            raise InputError("--n-jobs must be a number of threads, or -1 for all cores.")
        remote = self.scheduler or self.scheduler_file
        if self.wait_for_workers and not remote and self.wait_for_workers > (self.workers or 0):
            raise InputError("--wait-for-workers needs --scheduler or --scheduler-file.")
        if self.memory_limit is not None:
            if remote:
                raise InputError("A running cluster has its own limit: pass --memory-limit to `dask worker`.")
            try:
                enough = parse_bytes(self.memory_limit) >= 600e6
            except ValueError:
                enough = False
            if not enough:
                raise InputError(
                    f"--memory-limit is {self.memory_limit!r}, but must be a size of at least 600MB, such as 2GB."
                )


ANYWHERE = Where()


def _wait(client: Any, workers: int) -> None:
    from dakm.cli.display import note
    from dakm.runtime.workers import summon

    if len(client.nthreads()) < workers:
        note(f"Waiting for {workers} worker{'s' * (workers > 1)} to join the scheduler.")
        demand = summon(client)
        client.wait_for_workers(workers)
        demand.release()


def pairs(items: Sequence[str], option: str, form: str) -> dict[str, str]:
    """NAME=VALUE arguments."""
    if bad := [item for item in items if "=" not in item]:
        raise InputError(f"{option} has {bad[0]!r}, where {form} was expected.")
    return {name: value for name, _, value in (item.rpartition("=") for item in items)}


def number(text: str, option: str) -> Any:
    try:
        value = float(text)
    except ValueError:
        raise InputError(f"{option} has {text!r}, where a number was expected.") from None
    return int(value) if value.is_integer() else value
