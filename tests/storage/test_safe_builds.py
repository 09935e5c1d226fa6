"""A build harms no file of the user's, no other build, and not the next one if it is killed."""

import os
import shutil
import threading
import warnings
from pathlib import Path

import fsspec
import numpy as np
import pytest
import scipy.sparse as sp
import xarray
import zarr

from dakm.cli import main
from dakm.errors import InputError
from dakm.storage import build as builds
from dakm.storage import build_lock, tiles
from dakm.storage.build_lock import building
from dakm.storage.store import Store

X = np.random.default_rng(0).gamma(0.5, size=(30, 5))
FIRST = "--features x.npy --labels y.npy"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in {"x": X, "other": X[:, :3], "y": np.arange(30) % 3}.items():
        np.save(name, values)
    sp.save_npz("sparse.npz", sp.csr_array(X))


def build(arguments, store="s.zarr"):
    return main(
        ["build", str(store), *arguments.split(), *["--kernel", "rbf"] * ("--features" in arguments), "--n-jobs", "1"]
    )


def contents(store="s.zarr"):
    return {path.relative_to(store): path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}


def fail(*_):
    raise InputError("bad input")


def add_users_files():
    """Put files and arrays of all sorts into the store, and return them."""
    before = contents()
    for name in ("notes.partial", "kernels/notes", "distances/x/notes.txt", "features/x/c/notes", "progress/notes"):
        Path("s.zarr", name).parent.mkdir(parents=True, exist_ok=True)
        Path("s.zarr", name).write_text("mine")
    np.save("s.zarr/features/input.npy", X[:, :2])
    zarr.create_array("s.zarr/kernels/mine", data=X @ X.T)
    shutil.copytree("s.zarr/samples/labels", "s.zarr/samples/backup")
    return {path: data for path, data in contents().items() if path not in before}


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        "--add --features s.zarr/features/input.npy",
        "--add --overwrite --features x=other.npy",
        "--overwrite --features other.npy --labels y.npy",
        f"--overwrite {FIRST}",
    ],
)
def test_a_build_deletes_only_what_dakm_wrote(monkeypatch, arguments, fails):
    assert build(FIRST) == 0
    users = add_users_files()
    if fails:
        monkeypatch.setattr(tiles, "_write_panel", fail)
    assert build(arguments) == fails
    assert users.items() <= contents().items()
    own = {"/".join(path.parts[:2]) for path in contents().keys() - users.keys() if len(path.parts) > 2}
    assert own == {ref.path for ref in Store("s.zarr").manifest.refs}
    assert main(["verify", "s.zarr"]) == 0


def test_a_users_array_is_not_written_over(capsys):
    assert build(FIRST) == 0
    add_users_files()
    before = contents()
    assert build("--add --kernels mine=s.zarr/kernels/mine") == 1
    assert "left alone" in capsys.readouterr().err
    assert contents() == before


def test_a_failed_first_build_takes_away_only_its_own(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tiles, "_write_panel", fail)
        assert build(FIRST, "new/s.zarr") == 1
        assert not Path("new").exists()
        patch.setattr(tiles, "_write_panel", lambda *_: fail(Path("s.zarr/notes").write_text("mine")))
        assert build(FIRST) == 1
    assert set(contents()) == {Path("notes"), Path("zarr.json")}
    assert build(FIRST) == 0


def test_a_folder_of_the_users_is_no_place_for_a_store():
    Path("s.zarr").mkdir()
    Path("s.zarr/download.partial").write_text("mine")
    assert build(f"{FIRST} --overwrite") == 1
    assert list(contents()) == [Path("download.partial")]


@pytest.mark.parametrize("earlier", [None, "--features x=other.npy --labels y.npy"])
@pytest.mark.parametrize(("quick_rows", "changes"), [(0, 15), (tiles.QUICK_ROWS, 10)], ids=["with progress", "small"])
def test_a_build_that_is_killed_before_any_change_can_be_run_again(monkeypatch, earlier, quick_rows, changes):
    monkeypatch.setattr(tiles, "QUICK_ROWS", quick_rows)
    if earlier:
        assert build(earlier) == 0
    moments, one_at_a_time = [], threading.Lock()

    def watched(original):
        def change(path, *args, **kwargs):
            with one_at_a_time:
                if "s.zarr" in str(path):
                    moments.append(shutil.copytree("s.zarr", f"moment{len(moments)}"))
                return original(path, *args, **kwargs)

        return change

    with monkeypatch.context() as patch:
        for method in ("replace", "unlink"):
            patch.setattr(os, method, watched(getattr(os, method)))
        assert build(f"{FIRST} --overwrite") == 0
    assert len(moments) > changes
    for moment in moments:
        assert build(f"{FIRST} --overwrite", moment) == 0
        assert Store(moment).fingerprint == Store("s.zarr").fingerprint
        assert main(["verify", moment]) == 0
        assert len(contents(moment)) == len(contents())


@pytest.mark.parametrize("views", [("x.npy", "sparse.npz"), ("sparse.npz", "x.npy")])
def test_an_unfinished_build_gives_way_to_another(monkeypatch, views):
    with monkeypatch.context() as patch:
        patch.setattr(tiles, "_write_panel", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            build(f"--features v={views[0]} other.npy --labels y.npy")
    for store in ("s.zarr", "whole.zarr"):
        assert build(f"--features v={views[1]} --labels y.npy", store) == 0
    assert contents() == contents("whole.zarr")


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr(build_lock, "RENEWAL", 0.02)
    return f"memory://{tmp_path.name}.zarr"


@pytest.mark.parametrize("local", [True, False])
def test_a_second_build_is_refused(url, capsys, local):
    store = "s.zarr" if local else url
    assert build(FIRST, store) == 0
    with building(Store(store).location):
        assert build("--add --features other.npy", store) == 1
    assert "Another build" in capsys.readouterr().err
    assert build("--add --features other.npy", store) == 0


def test_the_lease_of_a_killed_build_expires_and_one_that_lost_its_own_stops(url, monkeypatch):
    def take_over():
        fsspec.filesystem("memory").pipe_file(f"{url}/{build_lock.LOCK}", b"another")

    monkeypatch.setattr(build_lock, "EXPIRY", 0.1)
    take_over()
    assert build(FIRST, url) == 0
    monkeypatch.setattr(build_lock, "RENEWAL", 60)
    monkeypatch.setattr(builds, "make_room", lambda *_: take_over())
    assert build("--add --features other.npy", url) == 1
    assert list(Store(url).manifest.views) == ["x"]


def test_xarray_opens_a_store():
    assert build("--features x.npy other.npy sparse.npz --labels y.npy") == 0
    with warnings.catch_warnings(action="error"):
        tree = xarray.open_datatree("s.zarr", engine="zarr", consolidated=False)
    np.testing.assert_array_equal(tree["features/other"], X[:, :3])
    assert tree["distances/x"].dims == ("rows_30", "columns_30")
    assert tree["samples/labels"].values.tolist() == [0, 1, 2] * 10
