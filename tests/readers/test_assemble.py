"""Labels, splits, sample groups and test files, and their join by id."""

import numpy as np
import pytest
import scipy.io

from dakm.errors import InputError
from dakm.readers import read_new_samples

KERNEL = ",a,b,c\na,1,2,3\nb,2,4,5\nc,3,5,6\n"


@pytest.fixture(autouse=True)
def four_samples(write):
    write(x_csv="id,f\na,1\nb,2\nc,3\nd,4\n", plain_csv="1\n2\n3\n4\n")


def whole(dataset):
    return [matrix.read(slice(None)).tolist() for matrix in dataset.matrices]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n10\n-1\n1\n", [1, 10, -1, 1]),
        ("1.0e+00\n2.0\n1\n2\n", [1, 2, 1, 2]),
        ("0.5\n2\n1\n2\n", [0.5, 2.0, 1.0, 2.0]),
        ("007\n7\n007\n7\n", ["007", "7", "007", "7"]),
        ("TRUE\nFALSE\nTrue\nfalse\n", [True, False, True, False]),
        ("target\ndecoy\ntarget\ndecoy\n", ["target", "decoy"] * 2),
        ("a\nb\nc\nd\n", ["a", "b", "c", "d"]),
        ("Survey\n\nspecies\nbig cat\ndog\nbig cat\ndog\n", ["big cat", "dog"] * 2),
        ("ID;Label\nd;1,0\nc;2,0\nb;3,0\na;4,0\n", [4, 3, 2, 1]),
        ("d,p\nc,q\nb,r\na,s\n", ["s", "r", "q", "p"]),
        ("label\n1\nNA\n2\n?\n", [1, None, 2, None]),
        ("id,label\na,p\nb,\nd,q\n", ["p", None, None, "q"]),
    ],
)
def test_labels_come_back_as_written(build, write, text, expected):
    write(y_csv=text)
    labels = build(features="x.csv", labels="y.csv").labels
    found = [value if known else None for value, known in zip(labels.values.tolist(), labels.known, strict=True)]
    assert repr(found) == repr(expected)


def test_indicator_table(build, write):
    write(y_csv="sky,sea\n1,0\n0,1\nNA,NA\n1,1\n")
    labels = build(features="x.csv", labels="y.csv").labels
    assert (labels.names, labels.known.tolist()) == (("sky", "sea"), [True, True, False, True])
    assert labels.values[labels.known].tolist() == [[1, -1], [-1, 1], [1, 1]]


def test_voc_files_and_lists_of_ids(build, write):
    write(cat_trainval_txt="a  1\nb  0\nc -1\n", cat_test_txt="d -1\n", dog_trainval_txt="a -1\nb  1\nc  1\n")
    write(trainval_txt="c\na\nb\n", held_txt="d\n")
    dataset = build(
        features="x.csv", labels="cat_trainval.txt cat_test.txt dog_trainval.txt", splits="trainval.txt test=held.txt"
    )
    assert dataset.labels.names == ("cat", "dog")
    assert dataset.labels.values.tolist() == [[1, -1], [0, 1], [-1, 1], [-1, 0]]
    assert dataset.splits["default"].tolist() == [1, 1, 1, 3]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("labels", "1\n2\n1\n", "has 3 rows, but x.csv has 4"),
        ("labels", "species\ncat\ncat\ncat\ndog\ndog\n", "has 5 rows"),
        ("labels", "cat\nCat\ncat\ndog\n", "letter case"),
        ("labels", "id\na\nb\nc\nd\n", "does not say where its labels are"),
        ("labels", "id,label\na,1\ne,2\n", "x.csv lacks samples.*'e'"),
        ("labels", "p,q\n1,0\n0,\n1,1\n0,0\n", "q is empty for sample 2"),
        ("splits", "split\ntrain\ntrian\ntest\ntest\n", "'trian' for sample 2"),
        ("splits", "split\n0\n1\n2\n1\n", "expected train, val, test"),
        ("splits", "test\ntest\nval\ntest\n", "no training samples"),
        ("features", "id,g\na,1\nb,2\nC,3\nd,4\n", "x.csv lacks samples.*'C'"),
        ("kernels", "1,2\n3,4\n5,6\n7,8\n", "is 4 × 2"),
        ("kernels", "1,2\n3,4\n", "is 2 × 2, but x.csv is 4 × 1"),
        ("test_kernels", "1,2,3,4\n", "pair by name"),
        ("test_features", "id,f\na,1\n", "share the samples 'a'"),
        ("test_features", "id,g\ne,1\n", "no column for 'f'"),
        ("test_features", "1,2\n", "has 2 features"),
    ],
)
def test_refused(build, write, option, text, message):
    write(z_csv=text)
    with pytest.raises(InputError, match=message):
        build(**{"features": "x.csv", option: "x.csv z.csv" if option == "features" else "z.csv"})


def test_header_above_too_few_labels_is_not_a_class(build, write):
    write(x_csv="1\n2\n3\n4\n5\n", y_csv="species\ncat\ncat\ndog\ndog\n")
    with pytest.raises(InputError, match="starts with 'species'"):
        build(features="x.csv", labels="y.csv")


def test_one_table_holds_everything(build, write):
    write(t_csv="patient,f,label,split,g\np,1,u,Train,5\nq,2,v, val,6\np,3,u,TEST,7\nq,4,v,,8\n")
    dataset = build(features="t.csv", labels="t.csv", splits="t.csv", sample_groups="t.csv")
    assert (dataset.matrices[0].column_names, dataset.ids) == (("f", "g"), None)
    assert (dataset.splits["split"].tolist(), dataset.sample_groups.tolist()) == ([1, 2, 3, 0], [0, 1, 0, 1])


def test_index_lists(build):
    def splits(file):
        return {name: parts.tolist() for name, parts in build(features="x.csv", splits=file).splits.items()}

    scipy.io.savemat("s.mat", {"trn1": [1, 2], "val1": [3], "tst1": [4], "trn2": [3.0, 2.0], "tst2": [1]})
    np.savez("s.npz", train_idx=[3, 0], test_idx=[1])
    np.savez("mask.npz", train=[True, False, False, True], test=[False, True, False, False])
    assert splits("s.mat") == {"split1": [1, 1, 2, 3], "split2": [3, 1, 1, 0]}
    assert splits("s.npz") == splits("mask.npz") == {"default": [1, 3, 0, 1]}
    for train, message in {(1, 2): "more than once", (0, 1): "lists '0'", (1, 5): "lists '5'"}.items():
        scipy.io.savemat("s.mat", {"trn1": train, "tst1": [2]})
        with pytest.raises(InputError, match=message):
            splits("s.mat")
    np.savez("s.npz", train=[1, 2], test=[3])
    with pytest.raises(InputError, match="from 0 or from 1"):
        splits("s.npz")


def test_kernels_are_joined_by_id_on_both_axes(build, write):
    write(k_csv=KERNEL, l_csv=",b,c,a\nc,5,6,3\na,2,3,1\nb,4,5,2\n", m_csv="c,b,a\n6,5,3\n5,4,2\n3,2,1\n")
    assert whole(build(kernels="k.csv l.csv m.csv")) == [[[1, 2, 3], [2, 4, 5], [3, 5, 6]]] * 3
    assert whole(build(kernels="k.csv", order=["c", "b", "a"])) == [[[6, 5, 3], [5, 4, 2], [3, 2, 1]]]


def test_file_without_ids_among_two_orders_is_refused(build, write):
    write(w_csv="id,g\nd,4\nc,3\nb,2\na,1\n")
    assert whole(build(features="x.csv w.csv")) == [[[1], [2], [3], [4]]] * 2
    with pytest.raises(InputError, match=r"plain\.csv has no sample ids"):
        build(features="x.csv w.csv", labels="plain.csv")


def test_test_files_go_below_training_files(build, write):
    write(k_train_csv=KERNEL, k_test_csv=",c,a,b\ne,9,7,8\nf,12,10,11\n", y_csv="id,label\na,1\nb,2\nc,1\n")
    write(vTrain_csv="id,p,q\nc,5,6\nb,3,4\na,1,2\n", vTest_csv="id,Q,P\nf,10,9\ne,8,7\n")
    dataset = build(
        kernels="k_train.csv",
        features="vTrain.csv",
        labels="y.csv",
        test_kernels="k_test.csv",
        test_features="vTest.csv",
    )
    kernel, view = dataset.matrices
    assert (kernel.name, view.name, "".join(dataset.ids)) == ("k", "v", "abcef")
    assert kernel.read(slice(2, 9), slice(1, 3)).tolist() == [[5, 6], [8, 9], [11, 12]]
    assert view.read(slice(None)).ravel().tolist() == list(range(1, 11))
    assert view.read(slice(4, 5)).tolist() == [[9, 10]]
    assert dataset.splits["default"].tolist() == [1, 1, 1, 3, 3]
    assert dataset.labels.known.tolist() == [True, True, True, False, False]


def test_new_samples(write, tmp_path):
    write(k_test_csv=",c,a,b\ne,9,7,8\nf,12,10,11\n", l_csv=",V1,V2,V3\nf,4,5,6\ne,1,2,3\n")
    dataset = read_new_samples(kernels=["k_test.csv", "l.csv"], scratch=tmp_path)
    assert [(matrix.name, matrix.column_names) for matrix in dataset.matrices] == [("k", ("c", "a", "b")), ("l", None)]
    assert whole(dataset)[1] == [[1, 2, 3], [4, 5, 6]]
