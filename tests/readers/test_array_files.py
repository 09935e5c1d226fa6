"""Every format gives back what was saved, and a damaged file gives a message."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from dakm.errors import InputError
from dakm.readers import read_new_samples


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_matlab_73(path, **values):
    """The layout of MATLAB's save -v7.3. A list is a cell array."""

    def put(group, name, value):
        if isinstance(value, list):
            references = [put(file.require_group("#refs#"), f"{name}{i}", cell).ref for i, cell in enumerate(value)]
            node, kind = group.create_dataset(name, data=np.array([references], dtype=h5py.ref_dtype).T), "cell"
        elif isinstance(value, str):
            node, kind = (
                group.create_dataset(name, data=np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]),
                "char",
            )
        elif sparse.issparse(value):
            node, kind, value = group.create_group(name), "double", value.tocsc()
            node.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        else:
            node, kind = group.create_dataset(name, data=value.T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in values.items():
            put(file, name, value)
    with Path(path).open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_matlab_5(path, **values):
    def cells(items):
        array = np.empty(len(items), dtype=object)
        for i, item in enumerate(items):
            array[i] = item
        return array

    scipy.io.savemat(path, {name: cells(value) if isinstance(value, list) else value for name, value in values.items()})


def save_zarr(path, **arrays):
    group = zarr.open_group(path, mode="w")
    for name, array in arrays.items():
        group.create_array(name, data=array)


CONTAINERS = {
    "a.npz": np.savez,
    "packed.npz": np.savez_compressed,
    "a.HDF5": save_hdf5,
    "v5.mat": save_matlab_5,
    "v73.mat": save_matlab_73,
    "a.zarr": save_zarr,
}
SAVERS = {name: lambda path, array, save=save: save(path, A=array) for name, save in CONTAINERS.items()} | {
    "a.npy": np.save,
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array, dtype=">f8")),
    "array.zarr": lambda path, array: zarr.save_array(path, array, zarr_format=2),
    "sparse.npz": lambda path, array: sparse.save_npz(path, sparse.csc_array(array)),
    "sparse5.mat": lambda path, array: save_matlab_5(path, A=sparse.csc_array(array)),
    "sparse73.mat": lambda path, array: save_matlab_73(path, A=sparse.csc_array(array)),
    "struct.mat": lambda path, array: scipy.io.savemat(path, {"data": {"A": array}}),
    "a.txt": np.savetxt,
    "a.csv": lambda path, array: pd.DataFrame(array).to_csv(path),
    "a.tsv": lambda path, array: pd.DataFrame(array).to_csv(path, sep="\t", index=False),
    "a.parquet": lambda path, array: pd.DataFrame(array).rename(columns=str).to_parquet(path),
}


def dense(matrix, rows=slice(None), columns=slice(None)):
    piece = matrix.read(rows, columns)
    return piece.toarray() if sparse.issparse(piece) else piece


@pytest.mark.parametrize("file", SAVERS)
@pytest.mark.parametrize(("option", "shape"), [("features", (9, 4)), ("kernels", (7, 7))])
def test_round_trip(build, rng, file, option, shape):
    array = rng.normal(size=shape)
    SAVERS[file](file, array)
    (matrix,) = build(**{option: file}).matrices
    assert matrix.shape == shape
    assert sparse.issparse(matrix.read(slice(2))) == (option == "features" and file.startswith("sparse"))
    with ThreadPoolExecutor(2) as pool:
        panels = list(pool.map(lambda start: dense(matrix, slice(start, start + 4)), range(0, 16, 4)))
    np.testing.assert_array_equal(np.vstack(panels), array)
    np.testing.assert_array_equal(dense(matrix, slice(2, 5), slice(1, 3)), array[2:5, 1:3])


@pytest.mark.parametrize("file", CONTAINERS)
@pytest.mark.parametrize("axis", [0, 2])
def test_stack_with_labels_and_ids_in_another_order(build, rng, file, axis):
    kernels, ids = rng.normal(size=(3, 6, 6)), rng.permutation(6)[:, None] + 10.0
    CONTAINERS[file](file, K=np.moveaxis(kernels, 0, axis), Y=ids % 2, ids=ids)
    dataset = build(kernels=file, labels=file, order=list(map(str, range(10, 16))))
    order = np.argsort(ids.ravel())
    assert [matrix.name for matrix in dataset.matrices] == ["K_1", "K_2", "K_3"]
    assert dataset.labels.values.tolist() == [0, 1] * 3
    np.testing.assert_array_equal([dense(matrix) for matrix in dataset.matrices], kernels[:, order][:, :, order])


@pytest.mark.parametrize("save", [save_matlab_5, save_matlab_73])
def test_cell_arrays(build, rng, save):
    views = [rng.normal(size=(3, 2)), rng.normal(size=(3, 5))]
    save("a.mat", X=views, y=["cat", "émeu", "cat"])
    dataset = build(features="a.mat", labels="a.mat")
    assert dataset.labels.values.tolist() == ["cat", "émeu", "cat"]
    assert [dense(matrix).tolist() for matrix in dataset.matrices] == [view.tolist() for view in views]


@pytest.mark.parametrize("axis", [0, 2])
def test_stack_for_one_new_sample(rng, tmp_path, axis):
    np.save("new.npy", np.moveaxis(rng.normal(size=(3, 1, 8)), 0, axis))
    dataset = read_new_samples(kernels=["new.npy"], n_train=8, scratch=tmp_path)
    assert [matrix.shape for matrix in dataset.matrices] == [(1, 8)] * 3


def test_variables_are_chosen_and_named(build):
    np.savez("a.npz", D_hog=np.eye(3), D_hsv=np.eye(3), other=np.eye(4))
    np.savez("b.npz", D_hog=np.eye(3))

    def names(text):
        return [matrix.name for matrix in build(distances=text).matrices]

    assert names("a.npz:D_* shape=b.npz") == ["D_hog", "D_hsv", "shape"]
    assert names("a.npz:d_hog b.npz") == ["a_D_hog", "b_D_hog"]
    with pytest.raises(InputError, match=r"D_hog \(3 × 3, numbers\).*other \(4 × 4"):
        names("a.npz")
    with pytest.raises(InputError, match="nothing called 'K'"):
        names("a.npz:K")
    with pytest.raises(InputError, match="both called 'x'"):
        names("x=b.npz x=a.npz:D_hsv")


def test_libsvm_features_keep_their_indices(build, write):
    write(a_train_txt="+1 1:0.5 2:2\n-1 2:3\n", a_test_txt="-1 3:7\n")
    dataset = build(features="a_train.txt", labels="a_train.txt", test_features="a_test.txt", test_labels="a_test.txt")
    assert dense(dataset.matrices[0]).tolist() == [[0, 0.5, 2, 0], [0, 0, 3, 0], [0, 0, 0, 7]]
    assert dataset.labels.values.tolist() == [1, -1, -1]


def test_libsvm_round_trip_with_several_labels(build, rng):
    features, labels = rng.normal(size=(3, 4)), np.array([[1, 0, 1], [0, 1, 0], [1, 1, 0]])
    dump_svmlight_file(features, labels, "a.svm", multilabel=True)
    dataset = build(features="a.svm", labels="a.svm")
    np.testing.assert_allclose(dense(dataset.matrices[0]), features)
    np.testing.assert_array_equal(dataset.labels.values, 2 * labels - 1)


def test_libsvm_kernel_follows_its_serial_numbers(build, write):
    write(k_txt="15 0:1 1:4 2:6\n45 0:2 1:6 2:18\n", t_txt="15 0:? 1:2\n", wide_txt="15 0:? 1:2 2:0\n")
    assert dense(build(kernels="k.txt", test_kernels="wide.txt").matrices[0]).tolist() == [[4, 6], [6, 18], [2, 0]]
    write(swapped_txt="45 0:2 1:6 2:18\n15 0:1 1:4 2:6\n")
    assert dense(build(kernels="swapped.txt", test_kernels="wide.txt").matrices[0]).tolist() == [
        [18, 6],
        [6, 4],
        [0, 2],
    ]
    with pytest.raises(InputError, match="expected test × train"):
        build(kernels="k.txt", test_kernels="t.txt")


def test_parquet_index_and_labels(build):
    frame = pd.DataFrame({"x": np.float32([1, 2]), "label": ["a", None]}, index=["007", "008"])
    frame.to_parquet("a.parquet")
    dataset = build(features="a.parquet", labels="a.parquet")
    assert (dataset.ids.tolist(), dataset.labels.known.tolist()) == (["007", "008"], [True, False])
    assert (dataset.matrices[0].column_names, dense(dataset.matrices[0]).dtype) == (("x",), np.float32)
    assert build(features="a.parquet").matrices[0].categories == {1: ("a",)}


@pytest.mark.parametrize("file", [file for file in SAVERS if not file.endswith(("zarr", "sv", "txt"))])
def test_truncated_or_foreign_file_is_named(build, rng, file):
    SAVERS[file](file, rng.normal(size=(30, 30)))
    whole = Path(file).read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:10], b"", b"1,2\n3,4\n" * 40):
        Path(file).write_bytes(damaged)
        with pytest.raises(InputError, match=file):
            dense(build(kernels=file).matrices[0])


def test_file_that_vanishes_is_named(build):
    np.save("a.npy", np.eye(2))
    (matrix,) = build(kernels="a.npy").matrices
    Path("a.npy").unlink()
    with pytest.raises(InputError, match=r"a\.npy cannot be opened"):
        dense(matrix)
    with pytest.raises(InputError, match="no such file"):
        build(kernels="a.npy")


def test_headers_that_claim_too_much(build):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("K.npy", header.getvalue())
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("huge", (10**9, 10**9), "f4", chunks=(8, 8))
        file.create_dataset("unfilled", (10**5, 10**5), "f4", chunks=(8, 8))
    for argument, message in {"a.npz": "cut short", "a.h5:huge": "limit", "a.h5:unfilled": "no data"}.items():
        with pytest.raises(InputError, match=message):
            build(kernels=argument)


def test_nothing_is_unpickled(build, write):
    np.save("a.npy", np.array([[{}]], dtype=object))
    zarr.create_array("a.zarr", data=np.eye(2), zarr_format=2, compressors={"id": "pickle"})
    write(a_pkl="")
    for file, message in {"a.npy": "never loads", "a.zarr": "pickle", "a.pkl": "does not read"}.items():
        with pytest.raises(InputError, match=message):
            build(kernels=file)
