"""What is not data is not read as data, and data is not taken for something else."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

from dakm.errors import InputError
from dakm.readers import read_new_samples


def whole(dataset):
    return dataset.matrices[0].read(slice(None))


@pytest.mark.parametrize("width", [2, 3, 6])
@pytest.mark.parametrize("labels", ["y.npy", "y.csv", "named.csv"])
def test_a_header_of_column_numbers(build, rng, width, labels):
    counts, y = rng.poisson(3, (30, width)), np.arange(30) % 2
    pd.DataFrame(counts).to_csv("x.csv", index=False)
    np.save("y.npy", y)
    pd.Series(y).to_csv("y.csv", index=False)
    pd.Series(y, name="label").to_csv("named.csv", index=False)
    if width < 4 and labels == "y.csv":
        with pytest.raises(InputError, match="could be a header"):
            build(features="x.csv", labels=labels)
        return
    dataset = build(features="x.csv", labels=labels)
    np.testing.assert_array_equal(whole(dataset), counts)
    np.testing.assert_array_equal(dataset.labels.values, y)


@pytest.mark.parametrize("header", [np.arange(1, 13), np.arange(400, 406, 0.5), np.arange(12) * 37 % 101])
def test_other_headers_of_numbers(rng, tmp_path, header):
    pd.DataFrame(rng.normal(size=(5, 12)), columns=header).to_csv("x.csv", index=False)
    assert read_new_samples(features=["x.csv"], scratch=tmp_path).n_samples == 5


def test_a_first_sample_that_looks_like_column_numbers(build):
    line = np.abs(np.arange(6)[:, None] - np.arange(6))
    np.savetxt("d.csv", line, "%d", ",")
    np.save("y.npy", np.arange(6) % 2)
    np.testing.assert_array_equal(whole(build(distances="d.csv")), line)
    np.testing.assert_array_equal(whole(build(features="d.csv", labels="y.npy")), line)


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_signs_are_classes(build, write, separator):
    signs = ["#", "%", "a", "#", "##", "%", "a", "##"]
    rows = "".join(f"{sign}{separator}{i}.5{separator}1\n" for i, sign in enumerate(signs))
    write(x_txt=f"# made by hand\n#\n{rows}# the end\n", y_txt="\n".join(signs) + "\n")
    for labels in ("x.txt:1", "y.txt"):
        dataset = build(features="x.txt:2..3", labels=labels)
        assert (dataset.labels.values.tolist(), whole(dataset)[:, 0].tolist()) == (signs, list(np.arange(8) + 0.5))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.arange(40) * 7 % 39 + 100, "39 different values for 40 samples"),
        (pd.date_range("2020-01-01", periods=40), "times or ids"),
        ([1, 2, 1, -99] * 10, "'-99', which looks like a code"),
        ([0, 1, 1, "."] * 10, "code for a missing label"),
    ],
)
def test_labels_that_are_no_classes(build, values, message):
    np.save("x.npy", np.zeros((40, 1)))
    pd.DataFrame({"days": values}).to_csv("y.csv", index=False)
    with pytest.raises(InputError, match=message):
        build(features="x.npy", labels="y.csv")


def test_hdf5_data_in_other_files(build, rng):
    array = rng.normal(size=(4, 3))
    with h5py.File("part.h5", "w") as file:
        file["x"] = array
    layout = h5py.VirtualLayout((4, 3), "f8")
    layout[:] = h5py.VirtualSource("part.h5", "x", (4, 3))
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("external", data=array, external=[("raw.bin", 0, h5py.h5f.UNLIMITED)])
        file["linked"], file["alias"] = h5py.ExternalLink("part.h5", "x"), h5py.SoftLink("/virtual")
        file["group/loop"] = h5py.SoftLink("/")
    assert [matrix.name for matrix in build(features="a.h5").matrices] == ["external", "linked", "virtual"]
    for name in ("virtual", "external", "linked", "alias"):
        np.testing.assert_array_equal(whole(build(features=f"a.h5:{name}")), array)
    Path("part.h5").unlink()
    Path("raw.bin").write_bytes(b"short")
    for selector in (":virtual", ":external", ":linked", ":alias", ""):
        with pytest.raises(InputError, match="is gone"):
            build(features=f"a.h5{selector}")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", ["a.nc", "2.zarr", "3.zarr"])
@pytest.mark.parametrize(
    "packing", [{"dtype": "i2", "scale_factor": 0.01, "add_offset": 5, "_FillValue": -1}, {"_FillValue": -999.0}]
)
def test_packed_values(build, rng, file, packing):
    array = rng.uniform(6, 9, size=(4, 3))
    array[1, 2] = np.nan
    data = xr.Dataset({"x": (("sample", "band"), array)}, {"sample": [7, 5, 9, 8]})
    if file.endswith("nc"):
        data.to_netcdf(file, engine="h5netcdf", encoding={"x": packing})
    else:
        data.to_zarr(file, zarr_format=int(file[0]), encoding={"x": packing})
    dataset = build(features=file)
    np.testing.assert_allclose(whole(dataset), array, atol=0.006)
    assert dataset.ids.tolist() == ["7", "5", "9", "8"]


def test_a_zarr_mask_that_is_all_false(build):
    group = zarr.open_group("a.zarr", mode="w")
    for name, array in {"X": np.ones((4, 2)), "train": np.ones(4, bool), "test": np.zeros(4, bool)}.items():
        group.create_array(name, data=array)
    assert build(features="a.zarr", splits="a.zarr").splits["default"].tolist() == [1] * 4
