"""Graphs whose tasks must run on given hosts."""

import contextlib
import itertools
import uuid
from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any

import dask
from dask.task_spec import DataNode, Task, TaskRef

from dakm.runtime.base import Route
from dakm.runtime.hosts import Host


def pinning(graph: dict, pins: dict[Any, Host]) -> contextlib.AbstractContextManager:
    """Keep tasks on their hosts and in their order.

    Dask starts a task where its function lies, so each worker gets a copy of that, and the tasks take them in turn.
    """
    workers: dict[Any, list[str]] = {key: list(pins[key].workers) if key in pins else [] for key in graph}
    turns = {host: itertools.cycle(host.workers) for host in pins.values()}
    for key, host in pins.items():
        if (function := f"function-{key[0]}") in graph:
            copy = function, next(turns[host])
            graph[copy], workers[copy] = DataNode(copy, graph[function].value), [copy[1]]
            graph[key] = graph[key].substitute({function: copy})
    order = dict.fromkeys(graph, 1) | {key: -at for at, key in enumerate(pins)}
    loose = {key: key not in pins for key in graph}
    return dask.annotate(workers=workers.get, allow_other_workers=loose.get, priority=order.get)


def add_deliveries(
    graph: dict, sends: list, routes: Sequence[Route], unpack: Callable[[Any], None], ahead: int
) -> tuple[list, dict[Any, Host]]:
    """Add the tasks that take each of the `sends`' parcels to its host. Returns the last tasks, and every task's host.

    A send waits for the arrival of the one `ahead` places before it, so that few parcels are in memory at a time.
    """
    name, pins, arrivals = uuid.uuid4().hex, {}, list[list]()
    for at, (send, (origin, _, hosts)) in enumerate(zip(sends, routes, strict=True)):
        if at >= ahead:
            task, earlier = graph[send], map(TaskRef, arrivals[at - ahead])
            graph[send] = Task(send, task.func, *task.args[:-1], Task(None, _after, task.args[-1], *earlier))
        pins[send] = origin
        arrivals.append([])
        for host in (host for host in hosts if host is not origin):
            parcel, arrival = (f"parcel-{name}", at, host.name), (f"unpack-{name}", at, host.name)
            graph[parcel] = Task(parcel, getitem, TaskRef(send), host.name)
            graph[arrival] = Task(arrival, unpack, TaskRef(parcel))
            pins |= {parcel: origin, arrival: host}
            arrivals[at].append(arrival)
    return [end for send, own in zip(sends, arrivals, strict=True) for end in own or [send]], pins


def _after(item: Any, *earlier: Any) -> Any:
    return item
