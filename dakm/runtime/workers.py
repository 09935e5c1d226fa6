"""A cluster's workers as the client sees them: they come, go, and may all be gone."""

import time
import warnings
from typing import Any
from weakref import WeakSet

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future

from dakm.errors import ResourceError

WORKER_TIMEOUT = "2 minutes"
# Seconds without a worker that are not worth a message, as a killed one is soon restarted.
GRACE = 3.0

_deserted: WeakSet[Client] = WeakSet()


def summon(client: Client) -> Future:
    """Give an adaptive cluster a task, without which it starts no worker. It keeps one while the result is held."""
    return client.submit(time.time, pure=False)


class Absence:
    """Counts how long a cluster has had no worker. The first may take any time, as in a batch system's queue."""

    def __init__(self, client: Client) -> None:
        self.client, self.had_workers = client, client in _deserted
        self.since: float | None = None
        self.said = False
        self.timeout = dask.config.get("dakm.worker-timeout", WORKER_TIMEOUT)

    def observe(self, workers: dict[str, Any]) -> None:
        """Take note of the workers that there are now, and raise if none has come back in time."""
        if workers:
            self.had_workers, self.since, self.said = True, None, False
            _deserted.discard(self.client)
            return
        self.since = self.since or time.monotonic()
        waited, limit = time.monotonic() - self.since, parse_timedelta(self.timeout)
        if waited >= min(GRACE, limit / 2) and not self.said:
            self.said = True
            lost = f"Every worker has left. Waiting up to {limit:g} s for another."
            warnings.warn(lost if self.had_workers else "Waiting for a worker to join the scheduler.", stacklevel=2)
        if self.had_workers and waited >= limit:
            _deserted.add(self.client)
            raise ResourceError(
                f"Every worker has left, and none has joined within {limit:g} s. Their logs give the cause, such as "
                "the end of a batch job's time. To wait longer, set DASK_DAKM__WORKER_TIMEOUT, as in 1h."
            )
