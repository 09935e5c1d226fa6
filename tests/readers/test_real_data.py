"""Published files load with no conversion."""

import numpy as np
import pytest

from dakm.readers import read_dataset


@pytest.fixture
def load(data_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(data_dir)

    def load(**options):
        lists = {option: sorted(map(str, data_dir.glob(text))) or text.split() for option, text in options.items()}
        return read_dataset(**lists, scratch=tmp_path)

    return load


def folder(name, role, file):
    return {role: f"{name}/{file}", "labels": f"{name}/labels.csv", "splits": f"{name}/splits.csv"}


def alone(file, role="features", selector=""):
    return {role: file, "labels": file + selector}


@pytest.mark.parametrize(
    ("options", "n_matrices", "first_shape", "n_classes"),
    [
        (folder("flower102", "kernels", "kernels.npz"), 4, (1020, 1020), 102),
        (folder("flower17", "features", "features.npz"), 7, (1360, 360), 17),
        (folder("corel5k", "features", "features.npz"), 20, (4999, 128), 2),
        (alone("multi_view/Handwritten.mat"), 6, (2000, 216), 10),
        (alone("multi_view/MSRC-v5.mat"), 5, (210, 24), 7),
        (alone("multi_view/Scene-15.mat"), 3, (4485, 20), 15),
        (alone("single_view/ORL.mat"), 1, (400, 1024), 40),
        (alone("single_view/Yale.mat"), 1, (165, 1024), 15),
        (alone("formats/texas_Kmatrix.mat", "kernels"), 2, (187, 187), 5),
        (alone("uci/sonar.dat", selector=":-1"), 1, (208, 60), 2),
        (alone("uci/ionosphere.dat", selector=":-1"), 1, (351, 33), 2),
        (alone("uci/pima.dat", selector=":-1"), 1, (768, 8), 2),
        (alone("uci/wdbc.dat", selector=":-1"), 1, (569, 30), 2),
        ({"kernels": "formats/YALE*.mat", "labels": "single_view/Yale.mat"}, 12, (165, 165), 15),
        ({"features": "single_view/usps.h5:train/data", "labels": "single_view/usps.h5"}, 1, (7291, 256), 10),
    ],
)
def test_data_set(load, options, n_matrices, first_shape, n_classes):
    dataset = load(**options)
    assert len(dataset.matrices) == n_matrices
    assert dataset.matrices[0].shape == first_shape
    assert len(np.unique(dataset.labels.values)) == n_classes
    assert dataset.labels.known.all()
    assert all(np.isfinite(matrix.read(slice(5))).all() for matrix in dataset.matrices)
    assert bool(dataset.splits) == ("splits" in options)


def test_protein_fold_pairs_training_and_test_files(load):
    dataset = load(
        features="protein_fold/[A-Z]*_Train.csv",
        test_features="protein_fold/[A-Z]*_Test.csv",
        labels="protein_fold/t_Train.csv",
        test_labels="protein_fold/t_Test.csv",
    )
    assert (len(dataset.matrices), dataset.matrices[0].name) == (12, "Composition")
    assert np.bincount(dataset.splits["default"]).tolist() == [0, 311, 0, 383]
    expected = np.loadtxt("protein_fold/Composition_Test.csv", delimiter=",")
    np.testing.assert_array_equal(dataset.matrices[0].read(slice(311, None)), expected)


def test_usps_has_both_sides_in_one_file(load):
    dataset = load(**dict.fromkeys(["features", "labels", "test_features", "test_labels"], "single_view/usps.h5"))
    assert [(matrix.name, matrix.shape) for matrix in dataset.matrices] == [("data", (9298, 256))]


def test_kinship_ids_stay_text(load):
    dataset = load(kernels="formats/kinship.csv")
    assert dataset.matrices[0].shape == (444, 444)
    assert "5E1" in dataset.ids


def test_oxford_labels_and_split(load, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((8189, 1)))
    dataset = read_dataset(
        features=[f"{tmp_path}/x.npy"],
        labels=["formats/imagelabels.mat"],
        splits=["formats/setid.mat"],
        scratch=tmp_path,
    )
    split = dataset.splits["default"]
    assert np.bincount(split).tolist() == [0, 1020, 1020, 6149]
    assert set(np.bincount(dataset.labels.values[split == 1])[1:]) == {10}


def test_voc(load, tmp_path):
    one = load(features="voc2007/comp1*", labels="voc2007/aeroplane_val.txt")
    assert (one.labels.names, one.ids[0], one.matrices[0].shape) == (("aeroplane",), "000005", (2510, 1))
    twenty = load(features="voc2007/cat_trainval.txt", labels="voc2007/[!c]*_trainval.txt")
    assert twenty.labels.names[-2:] == ("train", "tvmonitor")
    assert np.unique(twenty.labels.values).tolist() == [-1, 0, 1]
