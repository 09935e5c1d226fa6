"""Four hosts in network namespaces, each with its own scratch, over TLS, with the store on moto's S3 server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from dakm.runtime.hosts import Host, deal

ISOLATED = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
VIEWS = ["--features", "a.npy", "b.npy", "c.npy", "d.npy", "--labels", "y.npy"]
# The arguments of `dakm build` and `dakm train`, and the step in which hosts go and come.
CASES = {
    "exact": {"build": [*VIEWS, "--kernel", "rbf"], "train": [], "phase": "select"},
    "cells": {"build": VIEWS, "train": ["--cell-size", "100"], "phase": "cells"},
}


@pytest.fixture(scope="module", params=CASES)
def runs(request, tmp_path_factory):
    pytest.importorskip("s3fs")
    pytest.importorskip("moto.server")
    if missing := [tool for tool in ("unshare", "ip", "openssl") if not shutil.which(tool)]:
        pytest.skip(f"needs {', '.join(missing)}")
    probe = [*ISOLATED, "sh", "-c", "ip link add switch type bridge && ip link add type veth"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs root, to make network namespaces and the links between them")
    folder, rng = tmp_path_factory.mktemp("hosts"), np.random.default_rng(0)
    np.save(folder / "y.npy", y := rng.integers(4, size=1400))
    for view in "abcd":
        np.save(folder / view, rng.normal(size=(4, 6))[y] + 2 * rng.normal(size=(len(y), 6)))
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "DASK_")) and not name.lower().endswith("_proxy")
    }
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    driver = [sys.executable, Path(__file__).with_name("four_hosts.py"), json.dumps(CASES[request.param])]
    subprocess.run([*ISOLATED, *driver], cwd=folder, env=environment, check=True, timeout=180)
    return SimpleNamespace(case=request.param, folder=folder, **json.loads((folder / "counts.json").read_text()))


@pytest.mark.parametrize("name", ["one", "four", "killed", "joined"])
def test_hosts_give_the_model_of_threads(runs, name):
    found, expected = (pd.read_csv(runs.folder / f"{one}.csv").filter(like="p_") for one in (name, "threads"))
    assert found.shape == (1400, 4)
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_every_host_works_and_leaves_no_scratch(runs):
    assert len(runs.four["tasks"]) == 4
    assert min(runs.four["tasks"].values()) > 0
    assert "host2" not in runs.killed["tasks"]
    assert runs.joined["tasks"]["host5"] > 0
    assert runs.left == []


def test_more_hosts_do_not_read_more_from_the_store(runs):
    assert runs.one["read"] > 0
    assert max(runs.four["read"], runs.joined["read"]) <= 1.3 * runs.one["read"]


def test_no_host_holds_every_working_kernel(runs):
    if runs.case != "exact":
        pytest.skip("only the exact path has working kernels in scratch")
    assert len(runs.one["files"]["1"]) == len({name for own in runs.four["files"].values() for name in own}) == 5
    assert max(map(len, runs.four["files"].values())) <= 2


def test_tasks_are_dealt_by_slots_and_go_where_their_files_are():
    small, large = Host("small", Path(), {"c": 1}, 0, slots=1), Host("large", Path(), {}, 0, slots=2)
    needs = [frozenset(name) for name in "aaccbb"]
    assert deal(needs, [small, large]) == [large, large, small, small, large, large]
    assert deal([frozenset("c")], [large, small]) == [small]
